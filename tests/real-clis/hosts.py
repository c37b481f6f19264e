"""How each CLI is pointed at the scripted model, is started, and names its tools."""

import json
import subprocess
from abc import ABC, abstractmethod

from model import Call, Json, Step
from terminal import await_on_screen
from world import HOME, PROJECT, World

HELPER = "HELPER-TASK"


class Host(ABC):
    name: str
    # It reads the prompt on stdin.
    command: str
    # For a person at a terminal. The first prompt follows it.
    interactive: str

    def __init__(self, world: World) -> None:
        self.world = world
        self.configure()

    @abstractmethod
    def configure(self) -> None: ...

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: str, line: str) -> Call: ...

    @abstractmethod
    def mcp(self, tool: str, arguments: Json) -> Call: ...

    @abstractmethod
    def delegate(self, report: str) -> list[Step]:
        """Scripts a helper that reports this, and returns the steps that start it and wait for it."""

    def set_up(self, *options: str) -> None:
        """Runs `foil setup`, and commits what it wrote."""
        self.world.foil("setup", self.name, *options)
        self.world.commit({})

    def talk(self, *steps: Step) -> list[str]:
        """Runs one session to its end, and returns the conversation as each request gave it."""
        heard = self.world.model.script("LEAD-TASK", list(steps))
        self.world.run(*self.command.split(), stdin="LEAD-TASK: do the job")
        self.world.keep("heard.json", heard[-1] if heard else "")
        return heard

    def show(self, words: str, *steps: Step) -> list[str]:
        """As `talk`, at a terminal, until the person has been shown these words."""
        heard = self.world.model.script("LEAD-TASK", list(steps))
        await_on_screen(self.world, [*self.interactive.split(), "LEAD-TASK: do the job"], words)
        return heard


class Claude(Host):
    name = "claude"
    command = "claude -p --permission-mode acceptEdits --allowedTools Bash,mcp__foil"
    interactive = "claude --allowedTools Bash --permission-mode acceptEdits"

    def configure(self) -> None:
        self.world.env |= {
            "ANTHROPIC_BASE_URL": self.world.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def show(self, words: str, *steps: Step) -> list[str]:
        answers = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(PROJECT): {"hasTrustDialogAccepted": True}},
        }
        self.world.write(HOME / ".claude.json", json.dumps(answers))
        return super().show(words, *steps)

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, line: str) -> Call:
        return Call("Write", {"file_path": str(PROJECT / path), "content": f"{line}\n"})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"mcp__foil__{tool}", arguments)

    def delegate(self, report: str) -> list[Step]:
        self.world.model.script(HELPER, [Step(report)])
        task = {"description": "review", "prompt": HELPER, "subagent_type": "general-purpose"}
        return [Step(calls=[Call("Agent", {**task, "run_in_background": True})]), Step("I will wait.")]


class Codex(Host):
    name = "codex"
    command = "codex exec --sandbox workspace-write -"
    interactive = "codex --sandbox workspace-write"

    def configure(self) -> None:
        self.world.env["MOCK_KEY"] = "dummy"
        self.world.write(
            HOME / ".codex/config.toml",
            f'model_provider = "mock"\n[model_providers.mock]\nname = "mock"\nenv_key = "MOCK_KEY"\n'
            f'base_url = "{self.world.model.url}/v1"\nwire_api = "responses"\n'
            f'[projects."{PROJECT}"]\ntrust_level = "trusted"\n',
        )

    def hooks(self) -> list[Json]:
        """The project's hooks, as Codex itself lists them."""
        pipe, env = subprocess.PIPE, self.world.env
        with subprocess.Popen(["codex", "app-server"], stdin=pipe, stdout=pipe, text=True, env=env) as server:
            assert server.stdout
            hello = {"clientInfo": {"name": "test", "version": "0"}}
            for method, params in [("initialize", hello), ("hooks/list", {"cwds": [str(PROJECT)]})]:
                request = {"id": method, "method": method, "params": params}
                print(json.dumps(request), file=server.stdin, flush=True)
                answer = next(line for line in map(json.loads, server.stdout) if line.get("id") == method)
            server.communicate()
        return list(answer["result"]["data"][0]["hooks"])

    def trust(self, hooks: list[Json]) -> None:
        """Does in this throwaway home what a person does under /hooks."""
        with (HOME / ".codex/config.toml").open("a") as config:
            for hook in hooks:
                config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def set_up(self, *options: str) -> None:
        super().set_up(*options)
        self.trust(self.hooks())

    def script(self, tool: str, argument: object) -> Call:
        return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))", "functions")

    def shell(self, command: str) -> Call:
        return self.script("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30000})

    def write(self, path: str, line: str) -> Call:
        return self.script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch")

    def mcp(self, tool: str, arguments: Json) -> Call:
        return self.script(f"mcp__foil__{tool}", arguments)

    def delegate(self, report: str) -> list[Step]:
        self.world.model.script(HELPER, [Step(report)])
        task = {"task_name": "review", "message": HELPER, "fork_turns": "none"}
        return [
            Step(calls=[Call("spawn_agent", task, "collaboration")]),
            Step(calls=[Call("wait_agent", {"timeout_ms": 60000}, "collaboration")]),
        ]


class Gemini(Host):
    name = "gemini"
    command = "gemini -m gemini-2.5-flash --approval-mode yolo"
    interactive = f"{command} --prompt-interactive"

    def configure(self) -> None:
        self.world.env |= {
            "GOOGLE_GEMINI_BASE_URL": self.world.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.world.write(HOME / ".gemini/settings.json", json.dumps(settings))

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: str, line: str) -> Call:
        return Call("write_file", {"file_path": str(PROJECT / path), "content": f"{line}\n"})

    def mcp(self, tool: str, arguments: Json) -> Call:
        return Call(f"mcp_foil_{tool}", arguments)

    def delegate(self, report: str) -> list[Step]:
        self.world.model.script(
            HELPER, [Step(calls=[Call("complete_task", {"result": {"response": report}})])]
        )
        return [Step(calls=[Call("invoke_agent", {"agent_name": "generalist", "prompt": HELPER})])]
