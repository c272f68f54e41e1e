# shellcheck shell=bash
# Ways to get a dependency. Each does nothing when its result is already there, and leaves no
# half-made result when it fails.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# quietly COMMAND...: shows its output only if it fails. The tools' own quiet modes hide the cause too.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\nfailed: %s\n' "$output" "$*" >&2
  return 1
}

apt_refresh() {
  [[ -z ${apt_is_fresh:-} ]] || return 0
  # A third party's source that is out of reach must not stop the build.
  as_root apt-get update -qq >&2 || echo "some apt sources could not be read; going on" >&2
  apt_is_fresh=1
}

# apt_install PACKAGE...
apt_install() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt_refresh
  echo "installing ${missing[*]}" >&2
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
    -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

# apt_unpack DIRECTORY PACKAGE...: the packages' files, without their maintainer scripts.
apt_unpack() {
  local target=$1 work deb
  shift
  [[ ! -d $target ]] || return 0
  apt_refresh
  work=$(mktemp -d "$target.XXXXXX")
  (cd "$work" && quietly apt-get download -q -o APT::Sandbox::User="$(id -un)" "$@")
  for deb in "$work"/*.deb; do dpkg -x "$deb" "$work/root"; done
  mv "$work/root" "$target"
  rm -r "$work"
}

# apt_source PACKAGE DIRECTORY: the patched source, from the archives that the machine already
# uses. The source lists are private, so the machine's apt configuration stays as it is.
apt_source() {
  local package=$1 target=$2 work
  [[ ! -d $target ]] || return 0
  apt_refresh
  work=$(mktemp -d "$target.XXXXXX")
  mkdir -p "$work/lists/partial" "$work/parts" "$work/download"
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format '$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Identifier: Packages' | sed -nE 's/^(Debian|Ubuntu) (deb-src .*)/\2/p' |
    sort -u >"$work/sources.list"
  local options=(-q -o "Dir::Etc::SourceList=$work/sources.list"
    -o "Dir::Etc::SourceParts=$work/parts" -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  # It warns of a source that it cannot reach, and goes on.
  apt-get "${options[@]}" update >/dev/null
  (cd "$work/download" && quietly apt-get "${options[@]}" source --download-only "$package")
  dpkg-source -q --no-check -x "$work"/download/*.dsc "$work/source" >&2
  mv "$work/source" "$target"
  rm -r "$work"
}

# conda_install DIRECTORY [OPTION...] PACKAGE...: an environment from conda-forge. It is made anew
# when the list changes.
conda_install() {
  local target=$1
  shift
  [[ $(cat "$target/.complete" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $*; put it on the PATH" >&2
    return 1
  fi
  rm -rf "$target"
  quietly micromamba create -y -p "$target" -c conda-forge "$@"
  echo "$*" >"$target/.complete"
}

# conda_unpack DIRECTORY PACKAGE...: the same, without dependencies.
conda_unpack() {
  conda_install "$1" --no-deps "${@:2}"
}

# conda_notices DIRECTORY: writes conda-meta/PACKAGE.notice for each package. conda leaves the licences
# in its cache, which may be gone when they are needed.
conda_notices() {
  local record cache
  for record in "$1"/conda-meta/*.json; do
    [[ ! -f ${record%.json}.notice ]] || continue
    cache=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
    if [[ ! -d $cache ]]; then
      echo "conda's cache has lost the licences; remove $1 and try again" >&2
      return 1
    fi
    {
      echo "$(basename "$record" .json), from conda-forge"
      sed -n 's/.*"license": "\(.*\)".*/Licence: \1/p' "$record"
      if grep -q '"license": "GPL-3' "$record"; then cat /usr/share/common-licenses/GPL-3; fi
      find "$cache" -type f \( -path '*/info/licenses/*' -o -path '*/share/licenses/*' \) -exec cat {} +
    } >"$record.new"
    mv "$record.new" "${record%.json}.notice"
  done
}
