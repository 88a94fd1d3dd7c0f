package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const (
	reportInterval = 2 * time.Second
	// workLimit ends the work of a mirror that cannot renew its lock, before another can take it.
	workLimit = model.MirrorLease - 2*reportInterval
)

var errNotUpgraded = errors.New("this is not available until every Muster server is upgraded")

// Follow mirrors until ctx ends. It works only while it holds the lock, and waits otherwise.
func (m *Migration) Follow(ctx context.Context, observer Observer) error {
	if !m.supported {
		return errNotUpgraded
	}
	m.mirrored = false // it is the mirror
	identity := model.MirrorReport{ID: rand.Text(), StaleAfter: m.StaleAfter}
	identity.Host, _ = os.Hostname() // only for show
	if m.TwoWay {
		identity.Consul = &m.Access
	}
	var holder string
	var cutOff time.Time // since when Muster has not answered
	for ctx.Err() == nil {
		asked := time.Now()
		lock, err := m.report(ctx, identity)
		switch {
		case ctx.Err() != nil:
		case err != nil && cutOff.IsZero():
			cutOff = asked
			observer.Warning(fmt.Errorf("cannot take the lock: %w", err))
		case err != nil:
			// Without Muster's leader, only a mirror can fail Muster's nodes in Consul.
			if m.TwoWay && time.Since(cutOff) > m.StaleAfter && m.failInConsul(ctx) {
				cutOff = asked
			}
		case lock.Held:
			holder, cutOff = "", time.Time{}
			observer.Working()
			if err := m.hold(ctx, identity, asked, observer); err != nil {
				observer.Warning(err)
			}
		default:
			if cutOff = (time.Time{}); holder != lock.Host {
				observer.Waiting(lock.Host)
			}
			holder = lock.Host
		}
		pace.Sleep(ctx, reportInterval/2)
	}
	return nil
}

// failInConsul reports whether Consul is left without stale health.
func (m *Migration) failInConsul(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := consul.FailMirrored(ctx, m.Access)
	return err == nil || errors.Is(err, consul.ErrMirrorWorks)
}

// hold works and renews the lock, until ctx ends or the lock is lost.
func (m *Migration) hold(ctx context.Context, identity model.MirrorReport, taken time.Time, observer Observer) error {
	working, stop := context.WithCancel(ctx)
	expiry := time.AfterFunc(time.Until(taken.Add(workLimit)), stop)
	defer expiry.Stop()
	gauge := &gauge{sections: map[string]*sectionGauge{}}
	var running sync.WaitGroup
	running.Go(func() { m.work(working, gauge, observer) })
	for pace.Sleep(working, reportInterval) {
		asked := time.Now()
		lock, err := m.report(working, gauge.fill(identity))
		if err == nil && !lock.Held {
			break
		}
		if err == nil {
			expiry.Reset(time.Until(asked.Add(workLimit)))
		}
	}
	stop()
	running.Wait()
	if ctx.Err() == nil {
		return errors.New("the lock could not be renewed")
	}
	last := gauge.fill(identity)
	last.Release = true
	_, err := m.report(context.WithoutCancel(ctx), last)
	return err
}

func (m *Migration) report(ctx context.Context, report model.MirrorReport) (lock model.MirrorLock, _ error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit/2)
	defer cancel()
	err := m.To.Put(ctx, migrationPath, report, &lock)
	return lock, err
}

// ReportCopy tells Muster when a single copy read the catalog, and what it left undone.
func (m *Migration) ReportCopy(ctx context.Context, read time.Time, backlog model.MirrorBacklog) error {
	if !m.supported {
		return nil
	}
	_, err := m.report(ctx, model.MirrorReport{StaleAfter: m.StaleAfter, HealthAge: new(time.Since(read)), MirrorBacklog: backlog})
	return err
}
