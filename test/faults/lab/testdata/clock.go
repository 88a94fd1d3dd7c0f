package time

import (
	"sync/atomic"
	"syscall"
	"unsafe"
)

// labClockOffset is the seconds that Now adds to the wall clock. It lies in a file
// that the fault tester maps too, so a change takes effect at once.
var labClockOffset = mapLabClock()

func mapLabClock() *atomic.Int64 {
	path, set := syscall.Getenv("MUSTER_LAB_CLOCK")
	if !set {
		return new(atomic.Int64)
	}
	file, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		panic("open " + path + ": " + err.Error())
	}
	defer syscall.Close(file)
	page, err := syscall.Mmap(file, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic("map " + path + ": " + err.Error())
	}
	return (*atomic.Int64)(unsafe.Pointer(&page[0]))
}
