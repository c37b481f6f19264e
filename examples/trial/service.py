"""A site with one API. The file `mode` says how much it tells its visitors. It prints its port."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def mode() -> str:
    return Path("mode").read_text().strip()


def api_path() -> str:
    return "/x/7/tidy" if mode() in ("odd", "docs") else "/api/format"


class Site(BaseHTTPRequestHandler):
    def answer(self, status: int, body: str, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        usage = f'POST {api_path()} with {{"text": "..."}}'
        if self.path == "/llms.txt" and mode() in ("full", "partial"):
            self.answer(200, "# Tidy\n\n" + (usage if mode() == "full" else "A site about text."))
        elif self.path == "/docs" and mode() == "docs":
            self.answer(200, f"<h1>For developers</h1><p>{usage}</p>", "text/html")
        else:
            self.answer(404, "Not found")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == api_path():
            text = json.loads(body)["text"]
            self.answer(200, json.dumps({"formatted": text.title() + "\n"}), "application/json")
        else:
            self.answer(404, "Not found")

    def log_message(self, format: str, *args: object) -> None:
        """The notary keeps the log."""


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    print(server.server_port, flush=True)
    server.serve_forever()
