#!/bin/bash
# make.sh SKINK writes this folder's profiles with the first release of skink, and what that release says about them.
# It needs root and perf events. Private namespaces keep the machine's name and paths out of the files.
set -eu
if [ -z "${INSIDE:-}" ]; then
	INSIDE=1 exec unshare --uts --mount "$0" "$(realpath "$1")"
fi
here=$(cd "$(dirname "$0")" && pwd)
hostname example
mount -t tmpfs -o mode=777 none /srv
mkdir -p /srv/test
cp -r "$here/../../programs" /srv/test
cp -r "$here/../../../include" /srv
cp "$1" /srv/skink
cd /srv
export HOME=/srv XDG_CACHE_HOME=/srv/cache PATH=/srv:$PATH

for program in split naps faults markers labels; do
	gcc -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -pthread -o $program test/programs/$program.c
done
skink record -s -r 200 -o root.json.gz -- sh -c './naps 2 40; ./faults'
setpriv --reuid=65534 --regid=65534 --clear-groups env XDG_CACHE_HOME=/srv/nobody skink record -s -r 200 -o nobody.json.gz -- ./split
skink record -s -r 200 --sampler ptrace -o ptrace.json.gz -- ./split
skink record -s -r 200 --event page-faults -o faults.json.gz -- ./faults
skink record -s -r 200 -o markers.json.gz -- ./markers tour
skink record -s -r 100 -o labels.json.gz -- ./labels 12
printf 'main;parse;peek 30\nmain;parse 12.5\nmain;write;sys_write_[k] 7\n' | skink import -s -o folded.json.gz -
printf 'main;parse 3000000000\nmain;write 1234567\n' | skink import -s -o periods.json.gz -
(cd test/programs/goprofiles && CGO_ENABLED=0 go build -trimpath -o /srv/goprofiles main.go)
./goprofiles
skink import -s -o heap.json.gz heap.pb.gz
cp ./*.json.gz "$here"

# ask prints a command and its output. A pprof file stands as the checksum of its content.
# Bytes have since become sizes in text, and have their unit in pprof, so only the heap's exact numbers are kept.
ask() {
	case "$*" in
	*heap*folded* | *heap*" json"* | *heap*--json*) ;;
	*heap*) return ;;
	esac
	echo "\$ skink $*"
	case "$*" in
	*pprof*) skink "$@" | gunzip | sha256sum | cut -d' ' -f1 ;;
	*) skink "$@" 2>&1 ;;
	esac
}
cd "$here"
for name in root nobody ptrace faults markers labels folded periods heap; do
	p=$name.json.gz
	{
		for time in cpu blocked wall; do
			ask report $p --time $time --limit 8
			ask report $p --time $time --format folded
		done
		ask report $p --time wall --format tree --limit 12
		ask report $p --format inverted --limit 12
		ask report $p --time wall --format json --limit 4
		ask export $p --format folded
		ask export $p --format pprof
		ask diff $p $p --all --json --limit 3
		case $name in
		root | faults) ask report $p --from 10ms --to 30ms --time wall --format folded --per-thread ;;
		nobody)
			ask report $p --lines large --format json
			ask report $p --modules
			ask diff $p ptrace.json.gz --all
			ask diff $p ptrace.json.gz --all --json --limit 4
			;;
		markers)
			ask report $p --markers
			ask report $p --during request --time wall --format folded
			;;
		labels) ask report $p --stacks labels --format tree ;;
		esac
	} >$name.txt
done
