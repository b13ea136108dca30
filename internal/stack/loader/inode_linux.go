package loader

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// What tells whether a file is the one behind a live mapping, which has no build ID.

// fileVersion changes whenever a file's content may have.
type fileVersion struct {
	device, inode  uint64
	size, modified int64
	changed        int64 // the ctime, which no program can set back as `cp -p` does the other
}

func versionOf(info os.FileInfo, err error) (fileVersion, error) {
	if err != nil {
		return fileVersion{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fileVersion{stat.Dev, stat.Ino, info.Size(), info.ModTime().UnixNano(), stat.Ctim.Nano()}, nil
}

// sameButForCtime lets a file be deleted or renamed while it is read.
func (v fileVersion) sameButForCtime(other fileVersion) bool {
	v.changed = other.changed
	return v == other
}

// isAfter reports whether a file's time stamp lies between a mapping and now.
func isAfter(stamp int64, m *event.Map) bool {
	age := time.Since(time.Unix(0, stamp))
	return m.Time > 0 && age >= 0 && age < event.Now()-m.Time
}

// stampLag is how much earlier than a change its time stamp can be: the clock that stamps files moves in ticks, and may be one behind.
var stampLag = sync.OnceValue(func() time.Duration {
	var tick unix.Timespec
	_ = unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &tick)
	return 2 * time.Duration(tick.Nano())
})

// mayBeAfter reports whether the change that left a time stamp can have been made at or after a time.
func mayBeAfter(stamp int64, at time.Duration) bool {
	age := time.Since(time.Unix(0, stamp))
	return at > 0 && age >= 0 && age < event.Now()-at+stampLag()
}

// wasMapped settles what mayBeMapped cannot, for a file that has been read: whether a change at about the time of m came before it.
// It did if the mapping is still there, since the kernel lets nobody write to a running program, and a library's mapping shows every write.
func wasMapped(v fileVersion, r route, m *event.Map) bool {
	if !mayBeAfter(v.modified, m.Time) && (r.held || !mayBeAfter(v.changed, m.Time)) {
		return true
	}
	mappings, _ := procfs.Maps(m.TID) // whose paths may start from another root
	return slices.ContainsFunc(mappings, func(p procfs.Mapping) bool { return p.Start <= m.Start && m.Start < p.End && p.Inode == v.inode })
}

// mayBeMapped reports whether the file at the end of a route can be the one that m maps.
func (l *Live) mayBeMapped(v fileVersion, r route, m *event.Map) bool {
	if v.inode != m.Inode || isAfter(v.modified, m) || !r.held && isAfter(v.changed, m) {
		return false
	}
	// Devices are compared only in doubt: overlayfs and btrfs report another one to stat.
	return !r.doubtful || procfs.Device(unix.Major(v.device), unix.Minor(v.device)) == m.Device || l.sightings[inodeOf(m)].version == v
}

// isLocal reports whether a file is on a file system that only this kernel writes, and that gives each new inode a generation.
func isLocal(file *os.File) bool {
	var fs unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &fs)
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

// generation tells apart the files that have had one inode number, even within a tick of the clock that stamps them. Zero is unknown.
type generation uint32

func generationOf(file *os.File) generation {
	const getVersion = unix.FS_IOC_GETFLAGS + ('v'-'f')<<8 // FS_IOC_GETVERSION
	if !isLocal(file) {
		return 0
	}
	g, _ := unix.IoctlGetUint32(int(file.Fd()), getVersion)
	return generation(g)
}

func (g generation) contradicts(m *event.Map) bool {
	return g != 0 && m.Generation != 0 && uint32(g) != m.Generation
}

// compareInode returns when a file was last written, and whether it has the inode of a past mapping, as far as that tells it.
func compareInode(file *os.File, m *event.Map) (written time.Time, same bool) {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return time.Time{}, false
	}
	stamp := stat.Ctim
	if stat.Nlink > 1 { // perf links binaries into its cache, which changes their ctime
		stamp = stat.Mtim
	}
	return time.Unix(stamp.Unix()), (m.Inode == 0 || m.Inode == stat.Ino) && !generationOf(file).contradicts(m)
}
