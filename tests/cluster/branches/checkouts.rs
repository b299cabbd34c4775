//! What git is asked, in the clones that pipelines make.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use argo_wait::git::Checkout;
use testbed::{PATIENCE, Scenario, block_on};

use super::clone;
use crate::scenario;

fn ask(folder: &Path, timeout: Duration, revision: &str, pin: &str) -> Result<bool, String> {
    let checkout = Checkout::new(folder, timeout);
    block_on(checkout.contains(revision, pin)).map_err(|failure| failure.to_string())
}

fn git_in(s: &Scenario, folder: &Path, args: &[&str]) -> String {
    s.repo
        .git(&[&["-C", folder.to_str().unwrap()], args].concat())
}

#[test]
fn every_kind_of_clone_fetches_what_it_lacks_and_moves_no_ref() {
    let s = scenario();
    let commit = |text| s.repo.write("README", text).commit();
    let (first, pin) = (commit("first"), commit("pin"));
    s.repo.git(&["branch", "other", &first]);
    let clones = [
        ("full", &[][..], true),
        ("single", &["--single-branch", "--branch=other"], true),
        ("shallow", &["--depth=1"], false),
    ]
    .map(|(name, options, is_whole)| (clone(&s, name, options), is_whole));
    let (between, head) = (commit("between"), commit("head"));
    s.repo.git(&["tag", "v1"]);
    s.repo.git(&["switch", "other"]);
    let (aside, unfetched) = (commit("aside"), commit("unfetched"));

    for (folder, is_whole) in clones {
        let refs = git_in(&s, &folder, &["show-ref", "--head"]);
        let contains = |revision, pin| ask(&folder, PATIENCE, revision, pin);
        for pin in [&pin, &between, &between[..7].to_uppercase()] {
            assert_eq!(ask(&folder, PATIENCE, &head, pin), Ok(true), "{folder:?}");
        }
        let no = if is_whole {
            Ok(false)
        } else {
            Err("the checkout is shallow".into())
        };
        assert_eq!(contains(&pin, &head), no, "{folder:?}");
        assert_eq!(contains(&aside, &pin), no, "{folder:?}");
        assert_eq!(contains(&head, &unfetched), no, "{folder:?}");
        assert!(contains("0123456789012345678901234567890123456789", &pin).is_err());
        assert!(
            contains("--help", &pin)
                .unwrap_err()
                .contains("only commit SHAs")
        );
        assert_eq!(git_in(&s, &folder, &["show-ref", "--head"]), refs);
        assert!(!folder.join(".git/FETCH_HEAD").exists());
    }
}

#[test]
fn an_origin_that_wants_a_password_or_never_answers_gives_an_error() {
    let s = scenario();
    let pin = s.repo.commit();
    let folder = clone(&s, "clone", &[]);
    let head = s.repo.commit();
    let config = |key, value: &str| git_in(&s, &folder, &["config", key, value]);
    let listen = || {
        let origin = TcpListener::bind("127.0.0.1:0").unwrap();
        config(
            "remote.origin.url",
            &format!("http://{}/shop.git", origin.local_addr().unwrap()),
        );
        origin
    };
    config("remote.origin.proxy", "");
    config("credential.helper", "");
    let prompt = folder.join("prompt");
    fs::write(&prompt, "#!/bin/sh\ntouch \"$0.shown\"\n").unwrap();
    fs::set_permissions(&prompt, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    config("core.askPass", prompt.to_str().unwrap());

    let origin = listen();
    thread::spawn(move || {
        let (mut client, _) = origin.accept().unwrap();
        assert_ne!(client.read(&mut [0; 4096]).unwrap(), 0);
        let refusal =
            "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
        client.write_all(refusal.as_bytes()).unwrap();
    });
    let error = ask(&folder, PATIENCE, &head, &pin).unwrap_err();
    assert!(error.contains("Username"), "{error}");
    assert!(!folder.join("prompt.shown").exists());

    let _silent = listen();
    let answer = ask(&folder, Duration::from_secs(1), &head, &pin);
    assert_eq!(answer, Err("no answer in 1s".into()));
}
