# shellcheck shell=bash
# What the scripts that run in the guest share.

[[ $PWD == /check ]] || exit 2
# shellcheck source=tests/packaging/lib.sh
source lib.sh
export TERM=dumb
config=/etc/gputally/gputally.yaml
token= # What `scrape` sends, if anything.

step() { echo "== ${SECONDS}s: $1"; }
scrape() { curl -fs ${token:+-H "Authorization: Bearer $token"} http://127.0.0.1:19835/metrics; }
publishes() { scrape | grep -E "^gputally_$1" >/dev/null; }

# start_fake_gpus COUNT: points the settings at fake GPUs, which `fake` then scripts as
# busy_node.cc describes.
start_fake_gpus() {
  mkfifo fake-commands
  LD_LIBRARY_PATH=/check/lib ./busy_node "$1" <>fake-commands >node &
  eventually 60 test -s node
  # The fake library writes beside itself, and /dev/shm is where the sandbox allows that.
  mkdir /dev/shm/node
  mount --bind "$(<node)" /dev/shm/node
  use_fake_gpus
}
use_fake_gpus() {
  sed -i 's|nvml: .*|nvml: /dev/shm/node/libnvidia-ml.so.1|; s|settle: .*|settle: 0s|' $config
}
fake() { echo "$*" >/check/fake-commands; }
