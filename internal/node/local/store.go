package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"muster/internal/lib/codec"
	"muster/internal/lib/disk"
)

// The number in a bucket's name is its format.
const (
	servicesBucket = "services.1"
	checksBucket   = "checks.1"
	tagsBucket     = "tags.1"
	portsBucket    = "ports.1"
)

const markFileName = "running"

// store keeps API registrations in a database, where a service and its checks
// change in one durable transaction. Heartbeats are too frequent to fsync, so they
// go in plain files: they outlive a crash of the agent, if not of the machine.
//
// A nil store keeps nothing.
type store struct {
	db           *bbolt.DB
	heartbeatDir string
	markFile     string // its time of change is when the agent last ran
}

func openStore(dir string) (*store, error) {
	if dir == "" {
		return nil, nil
	}
	heartbeatDir := filepath.Join(dir, "heartbeats")
	if err := os.MkdirAll(heartbeatDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "registrations.db")
	if err := disk.PrepareBolt(path); errors.Is(err, disk.ErrDamaged) {
		return nil, fmt.Errorf("%w: remove it, and register again the services and checks that came through the API", err)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &store{db, heartbeatDir, filepath.Join(dir, markFileName)}, nil
}

func (s *store) close() error {
	if s == nil {
		return nil
	}
	return s.db.Close()
}

func (s *store) read() (*edit, error) {
	e := newEdit()
	if s == nil {
		return e, nil
	}
	if err := s.db.View(func(tx *bbolt.Tx) error {
		return errors.Join(readBucket(tx, servicesBucket, e.services), readBucket(tx, checksBucket, e.checks))
	}); err != nil {
		return nil, fmt.Errorf("read %s: %w", s.db.Path(), err)
	}
	return e, nil
}

func readBucket[T any](tx *bbolt.Tx, name string, entries map[string]*T) error {
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return nil
	}
	return bucket.ForEach(func(id, data []byte) error {
		entries[string(id)] = new(T)
		return codec.Unmarshal(data, entries[string(id)])
	})
}

func (s *store) write(e *edit) error {
	if s == nil || len(e.services)+len(e.checks) == 0 {
		return nil
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(writeBucket(tx, servicesBucket, e.services), writeBucket(tx, checksBucket, e.checks))
	})
}

func writeBucket[T any](tx *bbolt.Tx, name string, entries map[string]*T) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return err
	}
	for id, entry := range entries {
		if err := writeEntry(bucket, id, entry); err != nil {
			return err
		}
	}
	return nil
}

// writeEntry stores an entry, or deletes it if it is nil.
func writeEntry[T any](bucket *bbolt.Bucket, id string, entry *T) error {
	if entry == nil {
		return bucket.Delete([]byte(id))
	}
	data, err := codec.Marshal(entry)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(id), data)
}

func (s *store) readTags() (map[string]*overriddenTags, error) {
	tags := map[string]*overriddenTags{}
	if s == nil {
		return tags, nil
	}
	return tags, s.db.View(func(tx *bbolt.Tx) error { return readBucket(tx, tagsBucket, tags) })
}

func (s *store) writeTags(tags map[string]*overriddenTags) error {
	if s == nil || len(tags) == 0 {
		return nil
	}
	return s.db.Update(func(tx *bbolt.Tx) error { return writeBucket(tx, tagsBucket, tags) })
}

func (s *store) readPorts() (map[string]int, error) {
	ports := map[string]int{}
	if s == nil {
		return ports, nil
	}
	saved := map[string]*int{}
	err := s.db.View(func(tx *bbolt.Tx) error { return readBucket(tx, portsBucket, saved) })
	for key, port := range saved {
		ports[key] = *port
	}
	return ports, err
}

func (s *store) writePorts(ports map[string]*int) error {
	if s == nil || len(ports) == 0 {
		return nil
	}
	return s.db.Update(func(tx *bbolt.Tx) error { return writeBucket(tx, portsBucket, ports) })
}

func (s *store) markRunning() error {
	if s == nil {
		return nil
	}
	err := os.Chtimes(s.markFile, time.Time{}, time.Now())
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(s.markFile, nil, 0o600)
	}
	return err
}

// stoppedFor returns how long ago an agent last ran here, or zero if none is known to have.
func (s *store) stoppedFor() time.Duration {
	if s == nil {
		return 0
	}
	info, err := os.Stat(s.markFile)
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

// readHeartbeats skips a file that a crash left unfinished.
func (s *store) readHeartbeats() (heartbeatsByCheck, error) {
	if s == nil {
		return nil, nil
	}
	files, err := os.ReadDir(s.heartbeatDir)
	if err != nil {
		return nil, err
	}
	all := heartbeatsByCheck{}
	for _, file := range files {
		var b heartbeat
		if data, err := os.ReadFile(filepath.Join(s.heartbeatDir, file.Name())); err == nil && codec.Unmarshal(data, &b) == nil {
			all[b.CheckID] = &b
		}
	}
	return all, nil
}

// writeHeartbeat saves a check's last heartbeat, or forgets it if b is nil.
func (s *store) writeHeartbeat(checkID string, b *heartbeat) error {
	if s == nil {
		return nil
	}
	// An ID may hold anything, so it cannot be the file's name.
	path := filepath.Join(s.heartbeatDir, fmt.Sprintf("%x", sha256.Sum256([]byte(checkID))))
	if b == nil {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := codec.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
