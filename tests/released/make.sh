#!/bin/sh
# Usage: make.sh BINARY FOLDER. Fills FOLDER with what that release stores. README.md explains the files.
set -eu
mkdir -p "$2/sqlite" "$2/valkey"
out=$(realpath "$2")
home=/tmp/released
mkdir "$home"
servers=
# shellcheck disable=SC2086 # It is a list of process ids.
trap 'rm -r "$home"; kill $servers' EXIT
cp "$1" "$home/ravelin"
cp -R "$(dirname "$0")/given/." "$home"
cd "$home"
# Exit status 1 means that something was stopped or flagged, as intended.
bare() { env -i HOME="$home" PATH=/usr/bin:/bin ./ravelin "$@" || [ $? = 1 ]; }
run() { bare --policy policy --state "$state" "$@"; }

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
valkey-server --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
servers=$!
python3 - <<'JUDGE' &
import http.server, json, pathlib

class Judge(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": '{"fits": true}'}}]}).encode())

server = http.server.HTTPServer(("127.0.0.1", 0), Judge)
pathlib.Path("judge.toml").write_text(f"[judge]\nendpoint = 'http://127.0.0.1:{server.server_port}'\nmodel = 'small'\n")
server.serve_forever()
JUDGE
servers="$servers $!"
until [ -s judge.toml ] && valkey-cli -p "$port" ping >/dev/null; do sleep 1; done

# Usage: fill STATE FOLDER.
fill() {
  state=$1
  run spend record --caller chat --model haiku --tokens 100
  run spend reserve --caller chat --model haiku --tokens 800 --json >"$2/reserve.json"
  run eval <<'EVENTS'
{"kind": "inbound", "source": "web", "session": "s1", "text": "An apple"}
{"kind": "outbound", "agent": "gardener", "session": "s2", "hook": "message_sending", "text": "A poison apple"}
EVENTS
  echo '{"kind": "outbound", "text": "A wren"}' | bare eval --policy judged.rvl --state "$state" --config judge.toml
  run scan accept workspace/USER.md
  run scan files workspace
  run scan skills skills --json >"$2/skills.json"
  echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}' |
    run mcp --name orchard -- /bin/sh -c 'read -r request; /bin/cat tools.json'
  run alerts --json >"$2/alerts.json"
  run spend stats --json >"$2/stats.json"
}

date +%s >"$out/time.txt"
fill state "$out/sqlite"
cp state/state.db "$out/sqlite"
cp state/audit.jsonl "$out"
run test --snapshot "$out/verdicts.txt"

fill "redis://127.0.0.1:$port" "$out/valkey"
valkey-cli -p "$port" --raw eval "
local readers = { string = { 'GET' }, hash = { 'HGETALL' }, list = { 'LRANGE', 0, -1 }, zset = { 'ZRANGE', 0, -1, 'WITHSCORES' } }
local lines = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', key).ok
  local value = redis.call(readers[kind][1], key, unpack(readers[kind], 2))
  if not key:find('^ravelin:answer:') then
    table.insert(lines, cjson.encode({ key, kind, kind == 'string' and { value } or value }))
  end
end
table.sort(lines)
return lines" 0 | sed -e 's|\\/|/|g' -e "s/@$(hostname)\"/@HOST\"/" >"$out/valkey/keys.jsonl"

mkdir .claude
cp settings.json .claude
bare setup claude-code --yes
cp .claude/settings.json "$out"
grep -l claude-code .local/share/ravelin/setup/*.json | xargs cat >"$out/receipt.json"

mkdir locked
printf 'pack acme "1.0.0" language 1\nimport std\n' >locked/acme.rvl
bare lock locked
bare eval --policy locked <events.jsonl >"$out/locked.jsonl"
tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c locked | gzip -9n >"$out/locked.tar.gz"
