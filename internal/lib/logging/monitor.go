package logging

import "log/slog"

// monitorBacklog is how many lines a monitor may fall behind before it loses some.
const monitorBacklog = 512

// A Monitor follows the log at a level of its own. It sees every copy of a
// repeated line, and never holds the agent up.
type Monitor struct {
	log     *Log
	level   slog.Level
	json    bool
	lines   chan []byte
	dropped int // guarded by Log.mu
}

// Monitor starts following the log. Close the result when done.
func (l *Log) Monitor(level slog.Level, asJSON bool) *Monitor {
	m := &Monitor{log: l, level: level, json: asJSON, lines: make(chan []byte, monitorBacklog)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.monitors[m] = struct{}{}
	l.updateWanted()
	return m
}

// Lines delivers whole lines, each with its newline.
func (m *Monitor) Lines() <-chan []byte { return m.lines }

// Close stops the monitor.
func (m *Monitor) Close() {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	delete(m.log.monitors, m)
	m.log.updateWanted()
}

// offer sends a line without blocking. It is the only sender and runs under Log.mu, so the channel
// cannot fill up between its check for room and its send.
func (m *Monitor) offer(e *entry) {
	if e.level < m.level {
		return
	}
	if len(m.lines) >= monitorBacklog-1 {
		m.dropped++
		return
	}
	if m.dropped > 0 {
		notice := newEntry(slog.LevelWarn, "agent", "this monitor fell behind", []slog.Attr{slog.Int("dropped", m.dropped)})
		m.lines <- notice.format(m.json)
		m.dropped = 0
	}
	m.lines <- e.format(m.json)
}
