# shellcheck shell=bash
# What the scripts in this folder share.

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

# Ends a test that cannot run here: as skipped, unless every test is required.
skip() {
  [[ ${GPUTALLY_TEST_REQUIRE_ALL:-} != 1 ]] || fail "$1"
  echo "skipped: $1"
  exit 77
}

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || fail "never held: $*"
    sleep 0.5
  done
}

# serves LOG COMMAND...: the command, given gputally's arguments, answers a scrape and ends cleanly.
serves() (
  log=$1
  shift
  : >"$log"
  "$@" --web.listen-address=127.0.0.1:0 --control.socket '' --state.directory '' \
    --path.kmsg '' >"$log" 2>&1 &
  pid=$!
  trap 'kill "$pid" 2>/dev/null; tail -n 30 "$log" >&2' EXIT
  until url=$(grep -om 1 'http://127.0.0.1:[0-9]*' "$log"); do
    kill -0 "$pid" 2>/dev/null || fail "it ended before it served: $*"
    sleep 0.5
  done
  eventually 60 curl -fs --noproxy '*' -o /dev/null "$url/-/ready"
  curl -fsS --noproxy '*' "$url/metrics" | grep '^gputally_host_memory_physical_bytes '
  kill "$pid"
  wait "$pid" || fail "it ended with status $?: $*"
  trap - EXIT
)

# Sets $work to a directory that is removed at exit.
make_work_directory() {
  work=$(mktemp -d)
  trap 'rm -rf --one-file-system "$work"' EXIT
}

# Sets $deb, $rpm and $tarball.
# shellcheck disable=SC2034
find_packages() {
  if ! deb=$(compgen -G 'build/packages/*.deb') || ! rpm=$(compgen -G 'build/packages/*.rpm') ||
    ! tarball=$(compgen -G 'build/packages/*.tar.gz'); then
    fail "build/packages lacks a package; run scripts/package first"
  fi
}

# The archive that this machine takes Debian from.
debian_mirror() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages' 'Label: Debian' |
    sed -n 1p | grep . || fail "apt lists no Debian archive; run apt-get update on a Debian machine"
}

# copy_debian_root DIRECTORY: a bare Debian 12, which is made once and kept under build/roots.
copy_debian_root() {
  local bare=build/roots/bare mirror
  ((EUID == 0)) || fail "only root can make a Debian root"
  if [[ ! -d $bare ]]; then
    scripts/setup systemd
    mirror=$(debian_mirror)
    rm -rf "$bare.new"
    mkdir -p "$bare.new"
    debootstrap --variant=minbase bookworm "$bare.new" "$mirror" >"$bare.log" ||
      fail "debootstrap failed; see $bare.log"
    rm -f "$bare.new"/var/cache/apt/archives/*.deb
    mv "$bare.new" "$bare"
  fi
  cp -a "$bare" "$1"
  cp /etc/resolv.conf /etc/hosts "$1/etc/"
}

# Put before `ROOT COMMAND...`, it executes the command there with a clean environment. The mounts
# are private, so they end with the command and removing ROOT cannot reach the machine's own files.
# shellcheck disable=SC2016,SC2034
in_root=(unshare --mount bash -ec '
  for directory in proc sys dev; do mount --rbind "/$directory" "$0/$directory"; done
  exec chroot "$0" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "$@"')
