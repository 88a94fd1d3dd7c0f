package migrate

import (
	"context"
	"fmt"
	"slices"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// leaveLoginsToPrimary drops a secondary datacenter's auth methods and binding rules, and names
// the methods. In Consul each datacenter has its own. In Muster all are the primary's.
func (m *Migration) leaveLoginsToPrimary(ctx context.Context, data *consul.Data) error {
	inMuster, err := m.statuses(ctx, model.ImportAuthMethods)
	if err != nil {
		return fmt.Errorf("cannot read Muster's auth methods: %w", err)
	}
	for _, record := range data.Records {
		if record.AuthMethod == nil {
			continue
		}
		ref, name := record.Ref()
		if status, known := inMuster[ref.ID]; known && !status.Missing {
			data.Omitted.Skip("auth methods whose name the primary datacenter has too", 1)
			continue
		}
		data.Omitted.Refused = append(data.Omitted.Refused, model.Refusal{
			Kind: ref.Kind, Name: name, Reason: "auth methods come from the primary datacenter: create it there, with its binding rules",
		})
	}
	data.Records = slices.DeleteFunc(data.Records, func(r model.ImportRecord) bool { return r.AuthMethod != nil || r.BindingRule != nil })
	return nil
}

// isThePrimarys reports whether a secondary datacenter gets a record from its primary.
func isThePrimarys(r model.ImportRecord) bool {
	return r.Policy != nil || r.Role != nil || r.AuthMethod != nil || r.BindingRule != nil || r.Token != nil && !r.Token.Local
}
