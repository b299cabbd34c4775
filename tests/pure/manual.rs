//! The manual, as far as it can be checked against the code and the examples.

use std::fs;

use argo_wait::api::Reason;
use regex::Regex;
use testbed::source;

#[test]
fn it_explains_every_reason() {
    let manual = include_str!("../../docs/reasons.md");
    let missing: Vec<_> = Reason::ALL
        .iter()
        .filter(|reason| !manual.contains(&format!("| `{reason}` |")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// The scenarios run the files, so the manual must not show anything else.
#[test]
fn each_recipe_is_quoted_from_the_example_that_it_links_to() {
    let recipe = Regex::new(r"(?s)\]\(\.\./(examples/[^)]+)\)[^\[]*?```(?:sh|yaml)\n(.*?)```");
    let manual = include_str!("../../docs/recipes.md");
    let unindented = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let mut quotes = 0;
    for found in recipe.unwrap().captures_iter(manual) {
        let example = fs::read_to_string(source(&found[1])).unwrap();
        let quote = unindented(&found[2]);
        assert!(unindented(&example).contains(&quote), "{}", &found[1]);
        quotes += 1;
    }
    assert_eq!(
        quotes,
        manual.matches("```sh").count() + manual.matches("```yaml").count()
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let pages = fs::read_dir(source("docs")).unwrap();
    let pages = pages.map(|page| page.unwrap().path());
    let mut broken = Vec::new();
    for page in pages.chain([source("README.md")]) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let file = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let has = |anchor: &str| {
                anchors(&fs::read_to_string(&file).unwrap()).contains(&anchor.into())
            };
            if !file.exists() || found.get(2).is_some_and(|anchor| !has(anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut text = heading.trim_start_matches(['#', ' ']).to_lowercase();
        text.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
        text.replace(' ', "-")
    };
    headings.map(anchor).collect()
}
