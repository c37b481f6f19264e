"""What a scenario starts with: a repository, a team, and a scripted model."""

import json
import subprocess
from pathlib import Path

from model import Json, Model

ROOT = Path("/mnt")
HOME = ROOT / "home"
PROJECT = ROOT / "project"


class World:
    """`ada` is the operator, and `rex` and `sam` are agents."""

    def __init__(self) -> None:
        self.model = Model()
        clis = [str(folder) for folder in ROOT.glob("clis/*/node_modules/.bin")]
        path = ":".join([f"{ROOT}/bin", f"{ROOT}/node/bin", *clis, "/usr/bin", "/bin"])
        self.env = {"HOME": str(HOME), "PATH": path, "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        # Comes before each command.
        self.prefix: list[str] = []
        self.write(HOME / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.run("git", "init", "-qb", "main")
        self.commit({"README.md": "A project.\n"})
        self.foil("init", "--operator", "ada", "--agents", "rex,sam")

    def run(self, *command: str, stdin: str = "", status: int = 0) -> str:
        """Runs a command in the project, insists on its exit status, and returns its stdout."""
        ran = subprocess.run(
            [*self.prefix, *command],
            cwd=PROJECT,
            env=self.env,
            input=stdin,
            text=True,
            capture_output=True,
            check=False,
        )
        self.keep("commands.log", f"$ {' '.join(command)}\n{ran.stdout}{ran.stderr}")
        assert ran.returncode == status, f"{command} exited {ran.returncode}:\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    def foil(self, *args: str, stdin: str = "", status: int = 0) -> Json:
        return dict(json.loads(self.run("foil", "--json", *args, stdin=stdin, status=status)))

    def forbid_user_namespaces(self) -> None:
        """Later commands run in a user namespace that may have no children, with no capabilities."""
        limit = "echo 0 > /proc/sys/user/max_user_namespaces"
        script = f'{limit} && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"'
        self.prefix = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", script, "sh"]
        self.run("unshare", "--user", "true", status=1)

    def keep(self, name: str, text: str) -> None:
        """Adds to a file that helps to understand a failure."""
        with (ROOT / name).open("a") as file:
            print(text, file=file)

    def write(self, path: Path | str, text: str) -> None:
        file = PROJECT / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def commit(self, files: dict[str, str]) -> None:
        for path, text in files.items():
            self.write(path, text)
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Work", "--allow-empty")

    def order(self, path: str) -> str:
        """Files an order for `rex` to write the word done in one file."""
        text = f"# Write {path}\nObjective: It is done.\nAcceptance:\n- run: `grep done {path}`\n\nFiles: {path}\n"
        return str(self.foil("order", "-", "--to", "rex", "--as", "ada", stdin=text)["id"])

    def state(self, item: str) -> str:
        return str(self.foil("show", item)["state"])
