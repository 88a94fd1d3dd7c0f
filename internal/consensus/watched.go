package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/disk"
)

const damageCure = "if the other servers have a leader, move this server's raft directory away and start it again, " +
	"and it will copy their data; otherwise restore a snapshot"

// withCure adds what to do about damage to an error that reports it.
func withCure(err error) error {
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w: %s", err, damageCure)
	}
	return err
}

// watchedLog remembers why writes fail.
type watchedLog struct {
	raft.LogStore
	log   *slog.Logger
	fault atomic.Pointer[diskFault] // nil while writes succeed
}

type diskFault struct {
	err error
	at  time.Time
}

func (l *watchedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *watchedLog) StoreLogs(entries []*raft.Log) error {
	return l.wrote(l.LogStore.StoreLogs(entries))
}

// wrote notes how a write went, and returns its error.
func (l *watchedLog) wrote(err error) error {
	if err == nil {
		if l.fault.Swap(nil) != nil {
			l.log.Info("the Raft log can be written again")
		}
	} else if l.fault.Swap(&diskFault{err, time.Now()}) == nil {
		l.log.Error("cannot write the Raft log, so this server acknowledges nothing until it can", "error", err)
	}
	return err
}

func (l *watchedLog) GetLog(index uint64, entry *raft.Log) error {
	return withCure(l.LogStore.GetLog(index, entry))
}
