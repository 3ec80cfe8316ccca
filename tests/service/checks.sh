# shellcheck shell=bash
# What the scripts in the guests share.

fail() {
  echo "FAILED: $1"
  journalctl --no-pager --lines 40
  metrics | grep '^threadfit_[wf]'
  exit 1
}

# check WHAT COMMAND...
check() {
  "${@:2}" >/tmp/output 2>&1 || { tail /tmp/output && fail "$1"; }
  echo "ok ($SECONDS s): $1"
}

eventually() {
  local limit=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < limit)) || return 1
    sleep 2
  done
}

not() { ! "$@"; }
metrics() { curl -s --max-time 5 --user prometheus:sesame 127.0.0.1:9867/metrics; }
exports() { grep -E "^threadfit_$1" <<<"$(metrics)"; }
logged() { grep -E "$1" <<<"$(journalctl --unit threadfit --output cat)"; }
property() { systemctl show --value --property "$1" threadfit; }
sampler() { property MainPID; }
publisher() { pgrep --parent "$(sampler)"; }
status_is() { grep -P "^$2:\s+$3" "/proc/$1/status"; }
restarted() { [[ $(property NRestarts) == "$1" && $(property ActiveState) == active ]]; }
prints() { grep -E "$1" <<<"$("${@:2}")"; }
