package gossip

// announceUpdates gossips this agent's advertisement whenever it changes.
func (p *Pool) announceUpdates() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.announce:
		}
		// memberlist's queue can give two messages of one length the same ID, and lose the
		// first. Peers would then learn of the change from a full exchange, 30 s later.
		unconfirmed := p.advertise()
		if unconfirmed {
			p.advertise()
		}
	}
}

// advertise broadcasts the advertisement. It reports whether the broadcast was still
// unfinished when Serf stopped waiting, so that it may have been lost.
func (p *Pool) advertise() (unconfirmed bool) {
	p.mu.Lock()
	self := p.roster.self
	p.mu.Unlock()
	tags, err := self.tags()
	if err != nil {
		p.log.Error("cannot advertise this agent", "error", err)
		return false
	}
	// SetTags blocks until the broadcast ends, and Close must not wait for that. Its
	// only error here is that the wait timed out.
	sent := make(chan error, 1)
	go func() { sent <- p.serf.SetTags(tags) }()
	select {
	case err := <-sent:
		return err != nil
	case <-p.ctx.Done():
		return false
	}
}
