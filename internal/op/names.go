package op

import (
	"maps"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// Names are all the names of one kind. One subscription to them tells DNS of every
// name that does not exist, and of those that are only the end of a longer one.
type Names struct {
	List []string
	// DottedTemplate says that some query template is meant for names with dots.
	DottedTemplate bool
}

// NodeNames reads the name of every node.
var NodeNames = read(Read[None, Names]{
	Name:  "Names.Nodes",
	Topic: func(None) state.Topic { return state.NodesTopic() },
	Run: func(s *state.Snapshot, _ None) (names Names, _ error) {
		for _, node := range s.Nodes() {
			names.List = append(names.List, node.Name)
		}
		return names, nil
	},
	Filter: visibleNames(acl.Node),
})

// ServiceNames reads the name of every service.
var ServiceNames = read(Read[None, Names]{
	Name:  "Names.Services",
	Topic: func(None) state.Topic { return state.ServiceNamesTopic() },
	Run: func(s *state.Snapshot, _ None) (Names, error) {
		return Names{List: slices.Sorted(maps.Keys(s.ServiceNames()))}, nil
	},
	Filter: visibleNames(acl.Service),
})

// QueryNames reads the name of every prepared query that has one.
var QueryNames = read(Read[None, Names]{
	Name:  "Names.Queries",
	Topic: func(None) state.Topic { return state.QueriesTopic() },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, _ None) (names Names, filtered bool, _ error) {
		for _, query := range s.Queries() {
			switch {
			case !query.Guarded():
			case !rights.Allows(acl.Query, query.Name, acl.Read):
				filtered = true
			default:
				names.List = append(names.List, query.Name)
				names.DottedTemplate = names.DottedTemplate || isDottedTemplate(query)
			}
		}
		return names, filtered, nil
	},
})

func isDottedTemplate(query *model.PreparedQuery) bool {
	pattern := query.Template.Regexp
	return query.IsTemplate() && (strings.Contains(query.Name, ".") || strings.Contains(pattern, `\.`) || strings.Contains(pattern, "[.]"))
}

func visibleNames(resource acl.Resource) func(*acl.Rights, Names) (Names, bool) {
	return func(rights *acl.Rights, all Names) (Names, bool) {
		kept, filtered := visible(all.List, func(name string) bool { return rights.Allows(resource, name, acl.Read) })
		return Names{List: kept}, filtered
	}
}
