package agent

import (
	"errors"
	"fmt"
	"slices"

	"muster/internal/config"
)

// Reload reads the configuration again and applies what can change while the
// agent runs. If it fails, the old configuration stays in force.
func (a *Agent) Reload() error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	if err := a.reload(); err != nil {
		a.reloadFailure.Store(fmt.Sprintf("%.500s", err))
		a.logger.Error("could not reload; the old configuration stays in force", "error", err)
		return fmt.Errorf("the configuration was not reloaded: %w", err)
	}
	a.reloadFailure.Store("")
	a.logger.Info("reloaded the configuration")
	return nil
}

func (a *Agent) reload() error {
	cfg, warnings, err := a.sources.Reload()
	if err != nil {
		return err
	}
	applyTLS, err := a.prepareTLS(cfg)
	if err != nil {
		return err
	}
	for i, apply := range a.reloads {
		if err := apply(cfg); err != nil {
			for _, undo := range slices.Backward(a.reloads[:i]) {
				err = errors.Join(err, undo(a.Config()))
			}
			return err
		}
	}
	applyTLS() // last, since the old files may be gone and it could not be undone
	a.latest.Store(cfg)
	a.warn(warnings)
	return nil
}

func (a *Agent) startAutoReload() error {
	if a.cfg.AutoReload {
		a.background(a.sources.OnChange(a.Config, func() { _ = a.Reload() })) // it logs a failure
	}
	return nil
}

// onReload registers a function for Reload to call with the new configuration.
func (a *Agent) onReload(apply func(*config.Config)) {
	a.reloads = append(a.reloads, func(cfg *config.Config) error {
		apply(cfg)
		return nil
	})
}

// onReloadFirst is onReload for a function that may refuse the configuration. If it does, it must
// change nothing. These functions run first, so that a refusal leaves little to undo.
func (a *Agent) onReloadFirst(apply func(*config.Config) error) {
	a.reloads = slices.Insert(a.reloads, 0, apply)
}

func (a *Agent) warn(warnings []string) {
	for _, warning := range warnings {
		a.logger.Warn(warning)
	}
}
