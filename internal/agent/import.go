package agent

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/internal/node/local"
	"muster/internal/security/auth"
)

// readConsulState returns what is to be imported at this start, or nil.
func (a *Agent) readConsulState() (*model.HostState, error) {
	dir := a.cfg.ImportDataDir
	if dir == "" {
		return nil, nil
	}
	if a.cfg.Dev {
		return nil, errors.New("import_data_dir needs a data_dir, and -dev keeps none")
	}
	const cure = "To import it, empty data_dir. To keep this agent's own state, remove import_data_dir"
	switch imported, lastUsed := local.LastUsed(a.dataPath("local")); {
	case imported && consul.LastWritten(dir).After(lastUsed.Add(overlap)):
		return nil, fmt.Errorf("import_data_dir: Consul has used %s since this agent last ran, so the two differ. %s", dir, cure)
	case imported:
		return nil, nil
	case !lastUsed.IsZero():
		return nil, fmt.Errorf("import_data_dir: %s was not imported, since this agent has run before. %s", dir, cure)
	}
	host, err := consul.ReadDataDir(dir)
	if err != nil {
		return nil, fmt.Errorf("import_data_dir: nothing was imported. Mend or remove what follows, in a copy of %s if Consul may need it again:\n%w", dir, err)
	}
	return &host, nil
}

// overlap allows for how seldom an agent marks that it runs, and for a Consul that stops after it.
const overlap = 10 * time.Second

// importConsulState comes before the tokens and the registry are opened, which then find it stored.
func (a *Agent) importConsulState(host model.HostState) error {
	if len(host.Tokens) > 0 && !a.cfg.ACL.TokenPersistence {
		a.logger.Warn("the tokens in import_data_dir are not imported: without acl.enable_token_persistence, Consul does not read them either")
	} else if err := a.importTokens(host.Tokens); err != nil {
		return fmt.Errorf("import_data_dir: %w", err)
	}
	opts := localOptions(a.cfg)
	opts.Dir = a.dataPath("local")
	warnings, err := local.Seed(opts, definitions(a.cfg), host)
	if err != nil {
		return fmt.Errorf("import_data_dir: %w", err)
	}
	a.warn(warnings)
	a.logger.Info("imported this host's state from Consul", "dir", a.cfg.ImportDataDir, "services", len(host.Services), "checks", len(host.Checks))
	return nil
}

func (a *Agent) importTokens(secrets map[string]string) error {
	tokens, err := auth.OpenTokens(nil, a.dataPath(savedTokensFile))
	if err != nil {
		return err
	}
	for _, use := range slices.Sorted(maps.Keys(secrets)) {
		if _, known := configuredTokens(a.cfg)[auth.Use(use)]; !known {
			return fmt.Errorf("it has a token for %q, which Muster has no use for", use)
		}
		if err := tokens.Set(auth.Use(use), secrets[use]); err != nil {
			return err
		}
	}
	return nil
}
