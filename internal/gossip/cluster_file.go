package gossip

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"sync"

	"muster/internal/lib/disk"
	"muster/internal/model"
)

// savedClusters is what the disk holds of the chosen clusters.
type savedClusters struct {
	sync.Mutex
	own    string
	remote map[string]string // nil until the file has been read or written
}

// loadClusters returns the other datacenters' clusters, or nil if none were ever saved.
func (p *Pool) loadClusters() (remote map[string]string) {
	data, err := os.ReadFile(p.opts.ClustersFile)
	if err == nil {
		err = json.Unmarshal(data, &remote)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.log.Warn("cannot read which cluster each datacenter is, and takes those that it meets", "file", p.opts.ClustersFile, "error", err)
		return nil
	}
	return remote
}

// saveClusters keeps the chosen clusters for the next start. An agent that has left
// saves none, so that it may join another cluster, unless RejoinAfterLeave is set.
func (p *Pool) saveClusters() {
	p.saved.Lock()
	defer p.saved.Unlock()
	p.mu.Lock()
	self, remote := p.roster.self, maps.Clone(p.roster.chosen)
	p.mu.Unlock()
	delete(remote, self.Datacenter)
	if self.Status == model.MemberLeft && !p.opts.RejoinAfterLeave {
		self.ClusterID = ""
		clear(remote)
	}
	if err := errors.Join(p.saveOwn(self), p.saveRemote(remote)); err != nil {
		p.log.Error("cannot save the cluster ID", "error", err)
	}
}

func (p *Pool) saveOwn(self boot) error {
	if self.Server != nil || self.ClusterID == p.saved.own || p.opts.SaveClusterID == nil {
		return nil
	}
	if err := p.opts.SaveClusterID(self.ClusterID); err != nil {
		return err
	}
	if p.saved.own == "" {
		p.log.Info("adopted the servers' cluster ID", "cluster", self.ClusterID)
	}
	p.saved.own = self.ClusterID
	return nil
}

func (p *Pool) saveRemote(remote map[string]string) error {
	if p.opts.ClustersFile == "" || p.saved.remote != nil && maps.Equal(remote, p.saved.remote) {
		return nil
	}
	data, err := json.Marshal(remote)
	if err != nil {
		return err
	}
	if err := disk.WriteFile(p.opts.ClustersFile, data); err != nil {
		return err
	}
	p.saved.remote = remote
	return nil
}

// keepClustersSaved runs until the pool closes.
func (p *Pool) keepClustersSaved() {
	for {
		changed := p.Changed()
		p.saveClusters()
		select {
		case <-changed:
		case <-p.ctx.Done():
			return
		}
	}
}
