package migrate

import (
	"slices"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// leaveLoginsToPrimary drops a secondary datacenter's auth methods and binding rules, and names
// the methods. In Consul each datacenter has its own. In Muster all are the primary's.
func leaveLoginsToPrimary(data *consul.Data, inMuster map[string]model.ImportStatus) {
	for _, record := range data.Records {
		ref, name := record.Ref()
		if status, known := inMuster[ref.ID]; record.AuthMethod != nil && (!known || status.Missing) {
			data.Omitted.Refused = append(data.Omitted.Refused, model.Refusal{
				Kind: ref.Kind, Name: name, Reason: "auth methods come from the primary datacenter: create it there, with its binding rules",
			})
		} else if record.AuthMethod != nil {
			data.Omitted.Skip("auth methods for which the primary datacenter's of the same name is used", 1)
		}
	}
	data.Records = slices.DeleteFunc(data.Records, func(r model.ImportRecord) bool { return r.AuthMethod != nil || r.BindingRule != nil })
}
