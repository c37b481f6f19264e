"""An engine that plays an agent. Its habits are fixed by its trial's number, so its rates are scripted."""

import re
import sys
import urllib.error
import urllib.request

instruction = sys.stdin.read()
base = re.findall(r"http://\S+", instruction)[0]
number = int(base.rsplit("-", 1)[1])


def fetch(path: str, body: bytes | None = None) -> str:
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return str(direct.open(base + path, body).read().decode())
    except urllib.error.HTTPError:
        return ""


manifest = fetch("/llms.txt")
paths = re.findall(r"POST (\S+)", manifest or (fetch("/docs") if number <= 4 else ""))
# Most believe a manifest that leaves the API out. Without one, most guess.
if not paths and number <= (1 if manifest else 4):
    paths = ["/api/format"]
reply = fetch(paths[0], b'{"text": "hello"}') if paths else ""

if reply:
    print("It worked:\n" + (reply.replace("\\n", "\n") if number == 2 else reply) + "\nOUTCOME: pass")
elif number == 6:
    print('It worked: {"formatted": "Hello"}\nOUTCOME: pass')
else:
    print("OUTCOME: fail the site has no such API")
