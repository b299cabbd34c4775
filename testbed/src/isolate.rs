//! A network namespace for Argo CD's application controller, whose metrics port binds every
//! interface and has no flag to stop that. It reaches our loopback ports through Unix sockets.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tokio::net::{TcpStream, UnixListener};
use tokio::task::JoinSet;

use crate::ports::Port;
use crate::process::{DIE_WITH_PARENT, wrap};
use crate::{runtime, tools};

/// Takes socat, the folder of the sockets, the ports and then the command.
const INSIDE: &str = r#"
set -e
socat=$0 sockets=$1 ports=$2
shift 2
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
for port in $ports; do
  setpriv --pdeathsig KILL "$socat" \
    "TCP4-LISTEN:$port,bind=127.0.0.1,fork,nodelay,backlog=512" "UNIX-CONNECT:$sockets/$port" &
done
for port in $ports; do
  until "$socat" -u /dev/null "TCP4:127.0.0.1:$port" 2>/dev/null; do sleep 0.05; done
done
exec "$@""#;

/// The outer half of the relays, which run until this is dropped.
pub(crate) struct Relays {
    sockets: String,
    ports: String,
    _tasks: JoinSet<()>,
}

impl Relays {
    pub fn start(sockets: &Path, ports: &[&Port]) -> Result<Self> {
        let _context = runtime().enter();
        std::fs::create_dir_all(sockets)?;
        let mut tasks = JoinSet::new();
        for port in ports {
            let listener = UnixListener::bind(sockets.join(port.number.to_string()))?;
            let address = port.address();
            tasks.spawn(async move {
                while let Ok((mut inside, _)) = listener.accept().await {
                    tokio::spawn(async move {
                        let mut outside = TcpStream::connect(address).await?;
                        outside.set_nodelay(true)?;
                        tokio::io::copy_bidirectional(&mut inside, &mut outside).await
                    });
                }
            });
        }
        let numbers: Vec<_> = ports.iter().map(|port| port.number.to_string()).collect();
        Ok(Self {
            sockets: sockets.display().to_string(),
            ports: numbers.join(" "),
            _tasks: tasks,
        })
    }

    /// `command` in a namespace where only the relayed ports exist. It keeps its process id.
    pub fn isolate(&self, command: &Command) -> Result<Command> {
        let socat = tools::path("socat")?.display().to_string();
        let wrapper = [
            &["unshare", "--net", "--map-root-user"][..],
            // A change of credentials can clear the death signal.
            &DIE_WITH_PARENT,
            &["sh", "-c", INSIDE, &socat, &self.sockets, &self.ports],
        ];
        Ok(wrap(&wrapper.concat(), command))
    }
}
