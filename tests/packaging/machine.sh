# shellcheck shell=bash
# The Debian 12 machine, with systemd and Slurm, that `systemd` and `slurm` boot.

source tests/packaging/lib.sh

# Sets $machine to a root that is made once and kept under build/roots.
make_machine() {
  local packages="systemd systemd-sysv dbus curl kmod nftables iproute2 rpm munge slurmctld slurmd slurm-client"
  machine=build/roots/machine-$(cksum <<<"$packages" | cut -d " " -f 1)
  if [[ ! -d $machine ]]; then
    rm -rf "$machine.new"
    copy_debian_root "$machine.new"
    # This kernel has NVMe and ext4 built in, so it is only unpacked, and boots with no initramfs.
    # nftables needs its modules. policy-rc.d keeps the packages from starting services out here.
    # shellcheck disable=SC2016 # The shell in the root expands these.
    "${in_root[@]}" "$machine.new" DEBIAN_FRONTEND=noninteractive PACKAGES="$packages" bash -ec '
      printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
      chmod +x /usr/sbin/policy-rc.d
      apt-get update -qq
      apt-get install -qq --no-install-recommends $PACKAGES
      rm -f /usr/sbin/policy-rc.d /etc/systemd/system/*.wants/{munge,slurmctld,slurmd}.service
      kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n "s/.*Depends: //p")
      apt-get download -qq -o APT::Sandbox::User=root "$kernel"
      dpkg-deb --extract linux-image-*.deb /kernel
      mv /kernel/boot/vmlinuz-* /vmlinuz
      rm -r /kernel/lib/modules/*/kernel/{drivers,fs}
      cp -r /kernel/lib/modules /lib/
      depmod "${kernel#linux-image-}"
      rm -r /kernel linux-image-*.deb /var/lib/apt/lists/*
      apt-get clean' >"$machine.log" 2>&1 || fail "cannot make the machine; see $machine.log"
    mv "$machine.new" "$machine"
  fi
}

# prepare_guest ROOT: a copy of the machine, whose /check holds guest/'s scripts, and busy_node with
# NVIDIA's fake libraries. PRESET says where to build those.
prepare_guest() {
  local root=$1 preset=${PRESET:-default}
  local build=build/${preset#default}
  scripts/setup systemd test
  cmake --preset "$preset" -DGPUTALLY_TESTS=ON >/dev/null
  cmake --build --preset "$preset" --target busy_node fake_cuda
  make_machine
  cp -a "$machine" "$root"
  mkdir -p "$root/check/lib"
  cp tests/packaging/{lib.sh,guest/*} "$build/tests/busy_node" "$root/check"
  cp tests/packaging/guest/check@.service "$root/etc/systemd/system"
  ldd "$build/tests/busy_node" | awk '/=>/ && !/libc\.so/ {print $3}' | xargs cp -t "$root/check/lib"
  install -D "$build/tests/fake_cuda/libcuda.so.1" "$root/check/cuda/libcuda.so.1"
  # busy_node looks for the fake library where it was built.
  cp --parents "$(realpath "$build/tests/fake_nvml/libfake_nvml.so")" "$root"
}

# boot_guest ROOT SCRIPT [KERNEL_ARGUMENT...]: runs /check/SCRIPT under qemu's software emulation,
# with no network, and fails unless it passes. ROOT stays as it is.
boot_guest() {
  local root=$1 script=$2
  shift 2
  rm -f "$root.disk"
  mke2fs -q -t ext4 -d "$root" "$root.disk" 2G
  timeout --foreground 45m qemu-system-x86_64 -accel tcg -m 1G -nodefaults -nic none \
    -display none -no-reboot -serial stdio -kernel "$root/vmlinuz" \
    -drive "file=$root.disk,format=raw,if=none,id=disk,cache=unsafe" \
    -device nvme,drive=disk,serial=disk \
    -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 \
      systemd.mask=getty.target systemd.wants=check@$script.service $*" </dev/null |
    tee "$root.console"
  grep -q '^ALL PASSED' "$root.console" || fail "the guest's checks did not pass"
}
