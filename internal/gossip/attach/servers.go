package attach

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"muster/internal/lib/disk"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// maxUnlisted bounds the servers that are kept although no list has them.
const maxUnlisted = 16

// learn takes a server's list of servers. It fails if that server is of another cluster
// than this agent. An agent that has none takes the server's, and keeps it as one that
// gossips does. The caller holds mu.
//
// A server that has just started lists only itself. So unless the list is complete, the
// servers that it lacks are kept.
func (c *Client) learn(servers Servers, complete bool) error {
	switch theirs := servers.Self.ClusterID; {
	case c.self.Status != model.MemberAlive || c.closed:
		return errors.New("this agent has left the cluster")
	case theirs == c.self.ClusterID:
	case c.self.ClusterID == "":
		c.self.ClusterID = theirs
		c.saveCluster(theirs)
		c.log.Info("adopted the servers' cluster ID", "cluster", theirs)
	default:
		return fmt.Errorf("server %q belongs to cluster %q, not %s", servers.Self.Name, theirs, c.self.ClusterID)
	}
	before := slices.Concat(c.listed, c.unlisted)
	c.listed = slices.DeleteFunc(slices.Clone(servers.Members), func(m model.Member) bool { return m.Server == nil })
	c.unlisted = slices.DeleteFunc(before, func(old model.Member) bool {
		return complete || slices.ContainsFunc(c.listed, func(m model.Member) bool { return m.NodeID == old.NodeID })
	})
	c.unlisted = c.unlisted[:min(len(c.unlisted), maxUnlisted)]
	c.met = true
	c.publish()
	c.rememberServers(complete)
	pace.Nudge(c.wake)
	return nil
}

// markServersFailed is for a client that can attach to none, and so has no better word of
// them. The caller holds mu.
func (c *Client) markServersFailed() {
	changed := false
	for _, servers := range [][]model.Member{c.listed, c.unlisted} {
		for i := range servers {
			if servers[i].Status == model.MemberAlive {
				servers[i].Status, changed = model.MemberFailed, true
			}
		}
	}
	if changed {
		c.publish()
	}
}

// follow moves this agent to a cluster that has taken over from its own.
func (c *Client) follow(previous, successor string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.self.ClusterID != previous || c.self.Status != model.MemberAlive {
		return
	}
	c.log.Warn("following the cluster that has taken over", "cluster", successor, "previous", previous)
	c.self.ClusterID, c.listed, c.unlisted, c.refusals = successor, nil, nil, nil
	c.saveCluster(successor)
	c.publish()
}

// ranked returns the servers in this client's own order, the live ones first. Each client
// prefers another, so together they spread evenly, and a server's return or loss moves
// only its share.
func (c *Client) ranked() []model.Member {
	servers := slices.DeleteFunc(slices.Clone(c.All()), func(m model.Member) bool { return m.Server == nil || m.Status == model.MemberLeft })
	slices.SortFunc(servers, func(a, b model.Member) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(maphash.String(c.seed, a.NodeID), maphash.String(c.seed, b.NodeID)))
	})
	return servers
}

// rememberServers saves the servers' addresses for the next start. The caller holds mu.
func (c *Client) rememberServers(complete bool) {
	var addrs []netip.AddrPort
	for _, m := range c.ranked() {
		addrs = append(addrs, m.RPCAddr())
	}
	if !complete {
		addrs = append(addrs, c.remembered[:min(len(c.remembered), maxUnlisted)]...)
	}
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	if addrs = slices.Compact(addrs); !slices.Equal(addrs, c.remembered) {
		c.saveServers(addrs)
	}
}

func (c *Client) saveServers(addrs []netip.AddrPort) {
	c.remembered = addrs
	if c.opts.Join.PeersFile == "" {
		return
	}
	var text []byte
	for _, addr := range addrs {
		text = append(addr.AppendTo(text), '\n')
	}
	if err := disk.WriteFile(c.opts.Join.PeersFile, text); err != nil {
		c.log.Warn("cannot save the servers to attach to after a restart", "error", err)
	}
}

func (c *Client) loadServers() (addrs []netip.AddrPort) {
	data, err := os.ReadFile(c.opts.Join.PeersFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot read the remembered servers", "error", err)
	}
	for text := range strings.FieldsSeq(string(data)) {
		addr, err := netip.ParseAddrPort(text)
		if err != nil {
			c.log.Warn("skipping a remembered server", "file", c.opts.Join.PeersFile, "error", err)
			continue
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func (c *Client) saveCluster(id string) {
	if err := c.opts.SaveClusterID(id); err != nil {
		c.log.Error("cannot save the cluster ID", "error", err)
	}
}
