//! Debian's PostgreSQL and Redis, each started for one test, with a port and a folder of its own.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::ms;

/// Dropping it stops the server.
pub struct Server {
    pub port: u16,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub fn postgres() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("`.ci/tokio` installs it");
        let bins = versions.map(|version| version.unwrap().path().join("bin"));
        let bin: PathBuf = bins
            .filter(|bin| bin.join("initdb").exists())
            .max()
            .unwrap();
        Self::start("database system is ready", |folder, port| {
            let mut initdb = command(&bin.join("initdb"), folder);
            let made = initdb.args(["--no-sync", "--auth=trust", "--username=test", "data"]);
            let made = made.output().unwrap();
            assert!(made.status.success(), "{made:?}");
            let mut postgres = command(&bin.join("postgres"), folder);
            postgres.args(["-D", "data", "-F", "-k", "", "-h", "127.0.0.1", "-p", port]);
            postgres
        })
    }

    pub fn redis() -> Self {
        Self::start("Ready to accept connections", |folder, port| {
            let mut redis = command(Path::new("/usr/bin/redis-server"), folder);
            redis.args(["--bind", "127.0.0.1", "--port", port, "--save", ""]);
            redis
        })
    }

    /// Returns once the server has logged `ready`, and so has the port.
    fn start(ready: &str, prepare: impl FnOnce(&Path, &str) -> Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = reserved.local_addr().unwrap().port();
        let mut command = prepare(folder.path(), &port.to_string());
        let log = File::create(folder.path().join("log")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        drop(reserved);
        let mut server = Self {
            port,
            process: command.spawn().unwrap(),
            folder,
        };
        loop {
            let has_ended = server.process.try_wait().unwrap().is_some();
            let log = fs::read_to_string(server.folder.path().join("log")).unwrap();
            assert!(!has_ended, "the server did not start:\n{log}");
            if log.contains(ready) {
                return server;
            }
            thread::sleep(ms(20));
        }
    }
}

/// Runs `program` so that it cannot outlive the test, and not as root, which PostgreSQL refuses.
fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new("setpriv");
    if geteuid().is_root() {
        command.args(["--reuid=nobody", "--regid=nogroup", "--clear-groups"]);
    }
    command.args(["--pdeathsig", "INT"]).arg(program);
    command.current_dir(folder).env("LC_ALL", "C");
    command
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            kill_process(Pid::from_child(&self.process), Signal::INT).unwrap();
            self.process.wait().unwrap();
        }
    }
}
