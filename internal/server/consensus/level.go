package consensus

import (
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/state"
)

// commonLevel returns the highest format level that every server is known to support. If
// that is below this build's, oldest is a server that holds it down. A live server that is
// not yet a peer counts too, so that it is not shut out by joining a moment late.
func (n *Node) commonLevel(e *engine) (level int, oldest raft.Server) {
	level, members := state.Level, n.members.servers()
	for _, s := range append(n.members.alive(), e.servers()...) {
		advertised := 1
		if m, known := members[s.ID]; known {
			advertised = m.Server.Level
		}
		if advertised < level {
			level, oldest = advertised, s
		}
	}
	return level, oldest
}

// levelIsDue reports whether raiseLevel would do anything.
func (n *Node) levelIsDue(e *engine) bool {
	current := n.opts.Store.Snapshot().Level()
	if current == state.Level {
		return false
	}
	common, _ := n.commonLevel(e)
	return common > current
}

// raiseLevel brings the state to the level that every server holds. The caller holds
// e.exclusive, so no older server is admitted meanwhile.
func (n *Node) raiseLevel(e *engine) error {
	level, _ := n.commonLevel(e)
	if level <= n.opts.Store.Snapshot().Level() {
		return nil
	}
	if err := appendNow(e, state.RaiseLevel, level); err != nil {
		return err
	}
	e.clock.start()
	n.log.Info("every server is upgraded, so the format level is raised; older builds cannot open the data from now on", "level", level)
	return nil
}

// requireLevel raises the level if it can, and fails if the state is still below the
// one that something needs. The caller holds e.exclusive.
func (n *Node) requireLevel(e *engine, level int, what string) error {
	if err := n.raiseLevel(e); err != nil || level <= n.opts.Store.Snapshot().Level() {
		return err
	}
	_, oldest := n.commonLevel(e)
	return model.ErrUnsupported.Errorf("%s is not available until every server is upgraded, and the one at %s is not known to be",
		what, hostOf(oldest.Address))
}

// checkAdmissible refuses a server that would stop at the first entry or snapshot it was sent.
func (n *Node) checkAdmissible(server raft.Server, status model.ServerStatus) error {
	if level := n.opts.Store.Snapshot().Level(); status.Level < level {
		return model.ErrUnsupported.Errorf("the server at %s holds format level %d and the cluster is at %d: upgrade it",
			hostOf(server.Address), status.Level, level)
	}
	return nil
}

// beginTerm sets the state's clock going for a new leader, and raises the level if it can.
func (n *Node) beginTerm(e *engine) error {
	e.exclusive <- struct{}{}
	defer func() { <-e.exclusive }()
	if n.opts.Store.Snapshot().Level() >= 2 {
		e.clock.start()
		if err := appendNow(e, state.ResumeClock, struct{}{}); err != nil {
			return err
		}
	}
	return n.raiseLevel(e)
}

// appendNow gives a command an entry of its own, without waiting in the queue.
func appendNow[A, R any](e *engine, command state.Command[A, R], arg A) error {
	proposal, err := command.Proposal(arg)
	if err != nil {
		return err
	}
	data, err := state.EncodeEntry(time.Now(), proposal)
	if err != nil {
		return err
	}
	return e.appendMark(markCommands, data)
}
