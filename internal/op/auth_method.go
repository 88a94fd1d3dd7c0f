package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// The primary datacenter owns auth methods and binding rules. They are copied with the
// tokens, since only a datacenter that holds tokens can make them.

// GetAuthMethod reads the method with a name. The reply is nil if it is missing.
var GetAuthMethod = read(Read[string, *model.AuthMethod]{
	Name:  "ACL.GetAuthMethod",
	Topic: func(string) state.Topic { return state.AuthMethods.Topic() },
	Allow: readsACLs[string],
	RunAs: func(s *state.Snapshot, rights *acl.Rights, name string) (*model.AuthMethod, bool, error) {
		method := state.AuthMethods.Get(s, name)
		if method != nil && !rights.Allows(acl.ACL, "", acl.Write) {
			method = method.WithoutSecrets()
		}
		return method, false, nil
	},
	ToPrimary: unlessTokensCopied[string],
})

// ListAuthMethods reads every method, without its Config.
var ListAuthMethods = read(Read[None, []model.AuthMethod]{
	Name:  "ACL.ListAuthMethods",
	Topic: func(None) state.Topic { return state.AuthMethods.Topic() },
	Allow: readsACLs[None],
	Run: func(s *state.Snapshot, _ None) (methods []model.AuthMethod, _ error) {
		for _, method := range state.AuthMethods.All(s) {
			listed := *method
			listed.Config = ""
			methods = append(methods, listed)
		}
		return methods, nil
	},
	ToPrimary: unlessTokensCopied[None],
})

// SetAuthMethod creates or replaces a method.
var SetAuthMethod = action(Action[state.RecordWrite[model.AuthMethod], *model.AuthMethod]{
	Name:       "ACL.SetAuthMethod",
	Allow:      writesACLs[state.RecordWrite[model.AuthMethod]],
	Repeatable: true,
	ToPrimary:  whileACLsOn[state.RecordWrite[model.AuthMethod]],
	Timer:      []string{"acl", "authmethod", "upsert"},
})

// DeleteAuthMethod removes the method with a name, its rules and its tokens.
var DeleteAuthMethod = write(Write[string, bool]{
	Name:      "ACL.DeleteAuthMethod",
	Allow:     writesACLs[string],
	Command:   state.AuthMethods.Delete,
	ToPrimary: whileACLsOn[string],
	Timer:     []string{"acl", "authmethod", "delete"},
})

// GetBindingRule reads the rule with an ID. The reply is nil if it is missing.
var GetBindingRule = read(Read[string, *model.BindingRule]{
	Name:  "ACL.GetBindingRule",
	Topic: func(string) state.Topic { return state.BindingRules.Topic() },
	Allow: readsACLs[string],
	Run: func(s *state.Snapshot, id string) (*model.BindingRule, error) {
		return state.BindingRules.Get(s, id), nil
	},
	ToPrimary: unlessTokensCopied[string],
})

// ListBindingRules reads the rules of the method with a name, or all if it is empty.
var ListBindingRules = read(Read[string, []*model.BindingRule]{
	Name:  "ACL.ListBindingRules",
	Topic: func(string) state.Topic { return state.BindingRules.Topic() },
	Allow: readsACLs[string],
	Run: func(s *state.Snapshot, method string) ([]*model.BindingRule, error) {
		if method == "" {
			return state.BindingRules.All(s), nil
		}
		return s.RulesOf(method), nil
	},
	ToPrimary: unlessTokensCopied[string],
})

// SetBindingRule creates a rule under a new UUID, or replaces one.
var SetBindingRule = action(Action[state.RecordWrite[model.BindingRule], *model.BindingRule]{
	Name:       "ACL.SetBindingRule",
	Allow:      writesACLs[state.RecordWrite[model.BindingRule]],
	Repeatable: true,
	ToPrimary:  whileACLsOn[state.RecordWrite[model.BindingRule]],
	Timer:      []string{"acl", "bindingrule", "upsert"},
})

// DeleteBindingRule removes the rule with an ID. Tokens keep what it gave them.
var DeleteBindingRule = write(Write[string, bool]{
	Name:      "ACL.DeleteBindingRule",
	Allow:     writesACLs[string],
	Command:   state.BindingRules.Delete,
	ToPrimary: whileACLsOn[string],
	Timer:     []string{"acl", "bindingrule", "delete"},
})
