// Package identity opens an agent's data directory and keeps what makes the
// agent the same node from one start to the next: its ID, the secret that
// proves the ID is its own, and the cluster it belongs to.
package identity

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/google/uuid"

	"muster/internal/model"
)

// Options says where the identity is kept and how a node ID is chosen.
type Options struct {
	DataDir    string // empty keeps everything in memory
	NodeID     string // node_id; wins over the stored ID
	HostNodeID bool   // derive a first ID from the host rather than at random
	Logger     *slog.Logger
}

// Identity is one boot of a node. It holds the data directory until Close.
type Identity struct {
	model.Boot
	Secret     string // proves ownership of NodeID, which is public
	BootSecret string // proves ownership of BootID to the server that a client attaches to

	dir *directory

	mu        sync.Mutex
	clusterID string
}

// Open locks the data directory, making it if needed, and loads or creates the
// node's identity.
func Open(opts Options) (*Identity, error) {
	if opts.NodeID != "" && !model.IsUUID(opts.NodeID) {
		return nil, fmt.Errorf("node_id %q is not a UUID such as adf4238a-882b-9ddc-4a9d-5b6758e4159e", opts.NodeID)
	}
	dir, err := openDirectory(opts.DataDir)
	if err != nil {
		return nil, err
	}
	id := &Identity{dir: dir, BootSecret: rand.Text()}
	id.BootID = model.BootIDOf(id.BootSecret)
	if err := id.load(opts); err != nil {
		dir.close()
		return nil, err
	}
	return id, nil
}

func (id *Identity) load(opts Options) (err error) {
	log := cmp.Or(opts.Logger, slog.Default())
	if id.NodeID, err = loadNodeID(id.dir, opts, log); err != nil {
		return err
	}
	if id.Secret, err = loadSecret(id.dir, log); err != nil {
		return err
	}
	id.clusterID, err = loadClusterID(id.dir, log)
	return err
}

// Close releases the data directory.
func (id *Identity) Close() error { return id.dir.close() }

// ClusterID returns the cluster this node belongs to, or "" if it has not
// joined a bootstrapped one yet.
func (id *Identity) ClusterID() string {
	id.mu.Lock()
	defer id.mu.Unlock()
	return id.clusterID
}

// SetClusterID durably records the cluster this node belongs to.
func (id *Identity) SetClusterID(clusterID string) error {
	id.mu.Lock()
	defer id.mu.Unlock()
	if clusterID == id.clusterID {
		return nil
	}
	if clusterID != "" && !model.IsUUID(clusterID) {
		return fmt.Errorf("cluster ID %q is not a UUID", clusterID)
	}
	if err := id.dir.write(clusterIDFile, clusterID); err != nil {
		return err
	}
	id.clusterID = clusterID
	return nil
}

// loadNodeID fails on a damaged ID, because replacing it would make this agent a
// different node. An empty file counts as no ID, since some machine images are prepared
// that way.
func loadNodeID(dir *directory, opts Options, log *slog.Logger) (string, error) {
	stored, err := dir.read(nodeIDFile)
	if err != nil {
		return "", err
	}
	stored = strings.ToLower(stored)
	nodeID := cmp.Or(strings.ToLower(opts.NodeID), stored)
	switch {
	case nodeID == "" && opts.HostNodeID:
		if nodeID, err = hostNodeID(); err != nil {
			log.Warn("This host has no ID to derive the node ID from; using a random one", "error", err)
			nodeID = uuid.NewString()
		}
	case nodeID == "":
		nodeID = uuid.NewString()
	case !model.IsUUID(nodeID):
		return "", fmt.Errorf("%s is damaged: it does not hold a UUID. Write this node's ID into it "+
			"(`muster catalog nodes -detailed` on another agent shows it), or delete it to start as a new node", dir.path(nodeIDFile))
	}
	if nodeID == stored {
		return nodeID, nil
	}
	if model.IsUUID(stored) {
		log.Warn("node_id differs from the ID in the data directory; this agent is now a different node", "node_id", nodeID, "was", stored)
	}
	return nodeID, dir.write(nodeIDFile, nodeID)
}

// loadSecret replaces a damaged secret. That loses nothing: without its old secret an
// agent still gets its node ID back, once the leader knows that the previous boot is
// gone.
func loadSecret(dir *directory, log *slog.Logger) (string, error) {
	secret, err := dir.read(secretFile)
	if err != nil || model.IsUUID(secret) {
		return secret, err
	}
	if secret != "" {
		log.Warn("The node's ownership secret is damaged; making a new one", "file", dir.path(secretFile))
	}
	secret = uuid.NewString()
	return secret, dir.write(secretFile, secret)
}

// loadClusterID forgets a damaged ID, which the agent learns again on joining.
func loadClusterID(dir *directory, log *slog.Logger) (string, error) {
	clusterID, err := dir.read(clusterIDFile)
	if err != nil || clusterID == "" || model.IsUUID(clusterID) {
		return clusterID, err
	}
	log.Warn("The remembered cluster ID is damaged; taking that of the first cluster joined", "file", dir.path(clusterIDFile))
	return "", nil
}
