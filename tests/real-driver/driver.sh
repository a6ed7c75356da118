# Sourced by `run` and `ocloc`: unpacks the driver of Debian unstable, and says where it is.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
home=${XDG_CACHE_HOME:-$HOME/.cache}/syclprims-real-driver
libraries=usr/lib/x86_64-linux-gnu
"$here/unpack" "$home/driver" sid intel-opencl-icd libze-intel-gpu1 intel-ocloc libze1
driver=$home/driver/$libraries
# The driver needs its own suite's C library, so that suite's dynamic linker starts each program.
linker=$driver/ld-linux-x86-64.so.2
