package state

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/model"
)

var mirrors = newTable[*model.Mirror]("mirror") // at most one, under ""

// staleDigest matches no record of Consul's, so the next import replaces the node.
const staleDigest = "stale"

// Mirror returns the state of the migration, or nil. It holds Consul's credentials.
func (s *Snapshot) Mirror() *model.Mirror { return mirrors.get(s, "") }

// ReportMirror stores a report, unless another mirror holds the lock.
var ReportMirror = commandAt(2, "mirror.report", func(tx *Mutation, report model.MirrorReport) (model.MirrorLock, error) {
	mirror := model.Mirror{Refreshed: tx.now}
	if old := tx.Mirror(); old != nil {
		mirror = *old
	}
	switch {
	case report.ID != mirror.ID && mirror.Live(tx.now):
		return model.MirrorLock{Host: mirror.Host}, nil
	case report.ID != "" && report.Consul == nil && mirror.Consul != nil:
		// Its reports would keep Muster's nodes in Consul from ever turning critical.
		return model.MirrorLock{}, model.ErrConflict.Errorf("this migration has a two-way mirror's nodes in Consul: add -two-way")
	case report.ID == "" && mirror.Consul != nil:
		// A single copy refreshes nothing in Consul.
		mirror.MirrorBacklog, report.HealthAge = report.MirrorBacklog, nil
	case report.ID == "" && mirror.ID != "":
		// A single copy refreshes health, and the mirror stays dead.
		mirror.MirrorBacklog = report.MirrorBacklog
	default:
		if report.HealthAge == nil {
			report.ConsulServers = mirror.ConsulServers // it has not read them yet
		}
		mirror.MirrorReport, mirror.Seen = report, tx.now
	}
	if report.HealthAge != nil {
		mirror.Refreshed = tx.now.Add(-*report.HealthAge)
	}
	mirror.Stale = mirror.Stale && mirror.Overdue(tx.now)
	mirrors.put(tx, "", &mirror)
	return model.MirrorLock{Held: true, Host: report.Host}, nil
})

// restartStaleTimer is for a node that is imported after health was failed. It must be failed
// again, even if its importer dies before it reports.
func (tx *Mutation) restartStaleTimer() {
	if old := tx.Mirror(); old != nil && old.Stale {
		mirror := *old
		mirror.Stale, mirror.Refreshed = false, tx.now
		mirrors.put(tx, "", &mirror)
	}
}

// importedNodes returns the nodes for which Consul still speaks.
func (s *Snapshot) importedNodes() []*model.Node {
	return slices.DeleteFunc(s.Nodes(), func(node *model.Node) bool {
		return s.importStatus(model.ImportNodes, fold(node.Name)).Claimed
	})
}

// FailStaleHealth gives imported nodes a critical check, if their health is overdue.
var FailStaleHealth = commandAt(2, "mirror.stale", func(tx *Mutation, _ struct{}) (struct{}, error) {
	if !tx.Mirror().Overdue(tx.now) {
		return struct{}{}, nil
	}
	mirror := *tx.Mirror()
	mirror.Stale = true
	mirrors.put(tx, "", &mirror)
	for _, node := range tx.importedNodes() {
		// After a single copy, a node without an agent is as static as it was in Consul.
		followed := mirror.ID != "" && len(tx.Checks(node.Key())) > 0
		if followed || tx.Check(node.Key(), model.SerfCheckID) != nil {
			tx.storeCheck(node, model.StaleCheck())
			name := fold(node.Name)
			importMarks.put(tx, join(string(model.ImportNodes), name), importMark{staleDigest, nodeImporter.version(tx.Snapshot, name)})
		}
	}
	return struct{}{}, nil
})

// FinishMigration removes the nodes of Consul's agents, and makes all else that was imported Muster's own.
var FinishMigration = commandAt(2, "mirror.finish", func(tx *Mutation, _ struct{}) (removed []string, _ error) {
	if mirror := tx.Mirror(); mirror.Live(tx.now) {
		return nil, model.ErrConflict.Errorf("the mirror on %s still runs: stop it first", mirror.Host)
	}
	for _, node := range tx.importedNodes() {
		if tx.Check(node.Key(), model.SerfCheckID) != nil {
			tx.deleteNode(node.Key())
			removed = append(removed, node.Name)
		}
	}
	for _, node := range tx.Nodes() {
		tx.removeCheck(node.Key(), model.StaleCheckID)
	}
	if importMarks.len(tx.Snapshot) > 0 {
		importMarks.inBulk(tx).Clear()
	}
	mirrors.delete(tx, "")
	return removed, nil
})

// MigrationStatus returns how far a move from Consul has come.
func (s *Snapshot) MigrationStatus(now time.Time) model.MigrationStatus {
	status := model.MigrationStatus{State: model.MirrorNone, Supported: s.Level() >= 2}
	mirror := s.Mirror()
	if mirror == nil {
		if importMarks.len(s) == 0 {
			return status
		}
		mirror = &model.Mirror{} // restored from an archive, or copied by release 0.1
	}
	lag := mirror.Lag
	switch {
	case mirror.ID == "":
		status.State = model.MirrorCopied
	case !mirror.Live(now):
		status.State, lag = model.MirrorDead, lag+now.Sub(mirror.Seen)
	case lag >= model.MirrorLagLimit:
		status.State = model.MirrorBehind
	default:
		status.State = model.MirrorRunning
	}
	status.Host, status.TwoWay, status.LastSeen = mirror.Host, mirror.Consul != nil, mirror.Seen
	status.LagSeconds, status.Error, status.Stale = lag.Round(time.Millisecond).Seconds(), mirror.Error, mirror.Stale
	status.Conflicts, status.Refused, status.Withheld, status.Locks = mirror.Conflicts, mirror.Refused, mirror.Withheld, mirror.Locks
	status.Hosts = s.migrationHosts(mirror.ConsulServers)
	status.Blockers = blockers(status)
	return status
}

func (s *Snapshot) migrationHosts(consulServers []string) (hosts []model.MigrationHost) {
	for _, node := range s.Nodes() {
		serf := s.Check(node.Key(), model.SerfCheckID)
		if serf == nil {
			continue
		}
		host := model.MigrationHost{
			Node: node.Name, Address: node.Address, Side: model.OnConsul,
			Alive: serf.Status == model.Passing, Services: len(s.Services(node.Key())),
		}
		if s.owned(node.Key()) {
			host.Side = model.OnMuster
		} else if host.Services == 0 && slices.Contains(consulServers, node.Name) {
			host.Side = model.ConsulServer
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func blockers(status model.MigrationStatus) (sentences []string) {
	waiting := 0
	for _, host := range status.Hosts {
		if host.Side == model.OnConsul && host.Alive {
			waiting++
		}
	}
	add := func(what string, count int) {
		if count > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %d", what, count))
		}
	}
	add("Hosts still on Consul", waiting)
	add("Records that changed on both sides", status.Conflicts)
	add("Records that were refused", status.Refused)
	add("Removals that wait for -prune", status.Withheld)
	add("Locks held in Consul", status.Locks)
	return sentences
}
