#!/usr/bin/env bash
# Compares `foil notary serve` with nginx as a plain proxy, on 1 KB JSON replies at 1,000 connections.
# Each proxy gets core 0, in turn; wrk and the upstream share core 1. Needs Linux, wrk, nginx and curl.
#
#     crates/http/bench/proxy.sh target/release/foil [SECONDS] [ROUNDS]
set -euo pipefail
foil=$(realpath "$1") seconds=${2:-5} rounds=${3:-5} port=${PORT:-18470}
dir=$(mktemp -d) pids=()
trap 'kill "${pids[@]}" 2>/dev/null; wait; rm -rf "$dir"' EXIT
ulimit -n 8192

body='{"page":1,"items":['
for n in $(seq 10 19); do
  body+="{\"id\":10$n,\"name\":\"Item number $n\",\"price\":$n.25,\"in_stock\":true,\"tags\":[\"tools\",\"garden\",\"new\"]},"
done
body="${body%,}],\"next\":\"/items?page=2\"}"

# start_nginx NAME CORE HTTP-BLOCK
start_nginx() {
  cat >"$dir/$1.conf" <<EOF
daemon off; master_process off; pid $dir/$1.pid; events { worker_connections 4096; }
http {
  access_log off; keepalive_requests 100000000; client_body_temp_path $dir/t; proxy_temp_path $dir/t;
  fastcgi_temp_path $dir/t; uwsgi_temp_path $dir/t; scgi_temp_path $dir/t;
  $3
}
EOF
  taskset -c "$2" nginx -e stderr -c "$dir/$1.conf" &
  pids+=($!)
}
start_nginx upstream 1 "server { listen 127.0.0.1:$port backlog=4096; default_type application/json; return 200 '$body'; }"
start_nginx proxy 0 "upstream service { server 127.0.0.1:$port; keepalive 1024; keepalive_requests 100000000; }
  server { listen 127.0.0.1:$((port + 1)) backlog=4096;
    location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ''; } }"
FOIL_NOTARY_SECRET=$("$foil" notary keygen)
export FOIL_NOTARY_SECRET
taskset -c 0 "$foil" notary serve --upstream "http://127.0.0.1:$port" --listen $((port + 2)) &
pids+=($!)
sleep 1
kill -0 "${pids[0]}" && kill -0 "${pids[1]}" && kill -0 "${pids[2]}" || exit 1
curl -fsS --noproxy '*' "http://127.0.0.1:$((port + 2))/items" | "$foil" notary verify >/dev/null

ticks() { awk '{ print $14 + $15 }' "/proc/$1/stat"; }
echo "reply: ${#body} bytes"
echo "proxy  requests/s  cpu-us/request  rss-MiB  errors"
names=(upstream nginx notary)
for _ in $(seq "$rounds"); do
  for at in 1 2; do
    pid=${pids[at]} && before=$(ticks "$pid")
    report=$(taskset -c 1 wrk -t1 -c1000 -d"$seconds" --timeout 10s "http://127.0.0.1:$((port + at))/items")
    awk -v name="${names[at]}" -v ticks=$(($(ticks "$pid") - before)) -v hz="$(getconf CLK_TCK)" \
      -v rss="$(awk '/VmRSS/ { print $2 }' "/proc/$pid/status")" '
      /requests in/ { total = $1 } /^Requests/ { rate = $2 }
      /Socket errors/ { errors += $4 + $6 + $8 + $10 } /Non-2xx/ { errors += $5 }
      END { printf "%-6s %11d %15.1f %8.1f %7d\n", name, rate, ticks / hz * 1e6 / total, rss / 1024, errors }' <<<"$report"
  done
done | tee "$dir/rows"
awk '{ rate[$1] += $2; cpu[$1] += $3; errors += $5 }
  END { ratio = rate["notary"] / rate["nginx"]
        printf "notary / nginx: %.2f by throughput, %.2f by requests per CPU second\n", ratio, cpu["nginx"] / cpu["notary"]
        exit ratio < 0.6 || errors > 0 }' "$dir/rows"
