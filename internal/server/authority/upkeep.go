package authority

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/security/ca"
	"muster/internal/state"
)

const (
	upkeepInterval = 5 * time.Second
	testInterval   = 30 * time.Second
	// upkeepPace keeps a stream of failed requests from causing a stream of tests.
	upkeepPace = 100 * time.Millisecond
)

// Run is the leader's duty. It sets the authority up, renews its certificates and its
// access, and tests that it can sign.
func (a *Authority) Run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	if a.Primary != "" {
		helpers.Go(func() { a.watchPrimary(ctx) })
	}
	watch := a.Store.Watch(state.CAConfigTopic()) // a restore signals too
	defer watch.Close()
	a.note(&a.signError, "", nil)
	a.note(&a.upkeepError, "", nil)
	a.warnOfIdleFiles()

	retry := pace.Backoff{First: 250 * time.Millisecond, Max: upkeepInterval}
	var tested time.Time
	for {
		err := a.upkeep(ctx)
		if suspect := a.suspect.Swap(false); suspect || time.Since(tested) > testInterval {
			tested = time.Now()
			a.testSigning(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, model.ErrNoLeader) {
			a.note(&a.upkeepError, "cannot set up or renew the mesh's certificate authority", err)
		}
		pause := a.interval()
		if err != nil {
			pause = min(pause, retry.Next())
		} else {
			retry.Reset()
		}
		pace.Sleep(ctx, upkeepPace)
		select {
		case <-time.After(pause):
		case <-a.wake:
		case <-watch.C:
		case <-ctx.Done():
			return
		}
	}
}

// interval is shorter than usual while an upgrade is awaited, and for certificates that
// last only seconds.
func (a *Authority) interval() time.Duration {
	if a.requireLevel() != nil {
		return time.Second
	}
	current, _ := a.open() // upkeep has reported an error
	if current == nil {
		return upkeepInterval
	}
	settings := current.provider.settings
	return min(upkeepInterval, settings.RootCertTTL/8, settings.IntermediateCertTTL/8)
}

// upkeep does whatever is due.
func (a *Authority) upkeep(ctx context.Context) error {
	if a.requireLevel() != nil {
		return a.keepInterimRoot(ctx)
	}
	err := a.renew(ctx)
	current, _ := a.open() // renew has met the same error
	switch {
	case current != nil:
		return cmp.Or(err, current.provider.Refresh(ctx))
	case a.ServesAgents && a.Store.Snapshot().MeshCA() == nil:
		return errors.Join(err, a.keepInterimRoot(ctx))
	}
	return err
}

// renew sets the authority up, or replaces those of its certificates that are due.
func (a *Authority) renew(ctx context.Context) error {
	if err := a.lock(ctx); err != nil {
		return err
	}
	defer a.unlock()
	config := a.wantedConfig()
	provider, err := a.tryProvider(config)
	if err != nil {
		return err
	}
	c, err := a.newChange(config, provider)
	if err != nil {
		return err
	}
	return c.make(ctx)
}

func (a *Authority) tryProvider(config model.CAConfig) (*configured, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	provider, err := a.providerFor(config)
	if err == nil {
		a.tried = provider
	}
	return provider, err
}

// wantedConfig is the stored configuration, unless this server's files may replace it. They
// may until the API has set one, but never so as to change the root, which would then
// change back whenever a server with older files led.
func (a *Authority) wantedConfig() model.CAConfig {
	record := a.Store.Snapshot().MeshCA()
	if record == nil || record.Config.FromFiles && sameRoot(record.Config, a.Files) {
		return a.Files
	}
	return record.Config
}

func sameRoot(a, b model.CAConfig) bool {
	first, _, errA := ca.ParseSettings(a.Provider, a.Settings)
	second, _, errB := ca.ParseSettings(b.Provider, b.Settings)
	return errA == nil && errB == nil && first.SameRoot(&second)
}

func (a *Authority) warnOfIdleFiles() {
	if a.FilesAreSet && !sameSettings(a.wantedConfig(), a.Files) {
		a.Logger.Warn("connect.ca_provider and connect.ca_config have no effect, since the authority is set up otherwise: " +
			"change it with `muster connect ca set-config`")
	}
}

func (a *Authority) testSigning(ctx context.Context) {
	current, err := a.open()
	if current != nil {
		err = test(ctx, current.provider, current.MeshCA, current.Roots.Active())
	}
	if err != nil {
		a.suspect.Store(true) // so that a repair is soon noticed
	}
	if ctx.Err() == nil {
		a.note(&a.signError, "the mesh's certificate authority cannot sign", err)
	}
}

// note records a failure for the doctor, or that there is none, and logs one that is new.
func (a *Authority) note(field *string, message string, err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if text != "" && text != *field {
		a.Logger.Warn(message, "error", err)
	}
	*field = text
}
