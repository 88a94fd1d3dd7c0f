package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"muster/internal/lib/disk"
)

// format numbers the layout of the data directory.
const format = 1

const (
	formatFile    = "muster-format"
	lockFile      = "lock"
	nodeIDFile    = "node-id"
	secretFile    = "node-secret"
	clusterIDFile = "cluster-id"
)

// consulEntries are made by a Consul agent. A lone node-id is not among them,
// since provisioning tools write one before the first start.
var consulEntries = []string{"raft", "serf", "services", "checks", "checkpoint-signature", "acl-tokens.json"}

// directory is a locked data directory. With no root it stores nothing.
type directory struct {
	root string
	lock *flock.Flock
}

func openDirectory(root string) (*directory, error) {
	dir := &directory{root: root}
	if root == "" {
		return dir, nil
	}
	// This comes before the lock, since creating the lock file would change Consul's
	// directory.
	if err := dir.refuseConsul(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	dir.lock = flock.New(dir.path(lockFile))
	locked, err := dir.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data_dir %s is in use by another agent: stop that agent, or give this one its own data_dir", root)
	}
	if err := dir.checkFormat(); err != nil {
		dir.close()
		return nil, err
	}
	return dir, nil
}

// CheckDataDir returns the error that Open would give for Consul's data directory. It changes nothing.
func CheckDataDir(root string) error { return (&directory{root: root}).refuseConsul() }

func (d *directory) refuseConsul() error {
	if d.has(formatFile) {
		return nil
	}
	for _, entry := range consulEntries {
		if d.has(entry) {
			return fmt.Errorf("data_dir %s holds Consul's data (it has %q and no %q), which Muster cannot read and has not changed. "+
				"Set data_dir to an empty directory. To keep the node's ID and its registrations, name this one in import_data_dir; "+
				"to bring the cluster's data over, use `muster migrate` or `muster snapshot restore`, as docs/migrating.md describes", d.root, entry, formatFile)
		}
	}
	return nil
}

func (d *directory) checkFormat() error {
	text, err := d.read(formatFile)
	if err != nil {
		return err
	}
	if text == "" {
		return d.write(formatFile, strconv.Itoa(format))
	}
	found, err := strconv.Atoi(text)
	if err != nil {
		return fmt.Errorf("%s is damaged: it should hold the number of the directory's format, which is %d for this release", d.path(formatFile), format)
	}
	if found != format {
		return fmt.Errorf("data_dir %s has format %d and this release reads format %d: run the release of Muster that wrote it", d.root, found, format)
	}
	return nil
}

func (d *directory) path(name string) string { return filepath.Join(d.root, name) }

func (d *directory) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return err == nil
}

// read returns a file's one value, or "" if there is no file. It ignores what
// editors add, and the zeros that a power loss can leave in place of data.
func (d *directory) read(name string) (string, error) {
	if d.root == "" {
		return "", nil
	}
	data, err := os.ReadFile(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.Trim(string(data), " \t\r\n\x00\ufeff"), err
}

// write adds no newline, since scripts read Consul's node-id file as it is.
func (d *directory) write(name, value string) error {
	if d.root == "" {
		return nil
	}
	return disk.WriteFile(d.path(name), []byte(value))
}

func (d *directory) close() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Unlock()
}
