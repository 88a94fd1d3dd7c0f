package op

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/state"
)

func TestDecodeRefusesAValueOfAnotherType(t *testing.T) {
	_, err := Decode[model.Link](&model.Link{ID: "a"})
	require.ErrorIs(t, err, model.ErrInvalid)
	require.ErrorContains(t, err, "it is a *model.Link, not a model.Link")

	link, err := Decode[model.Link](nil)
	require.NoError(t, err)
	require.Zero(t, link)
}

func TestOnlyInspectionAndRepairEscapeTheRateLimit(t *testing.T) {
	for operation := range All() {
		info := operation.Info()
		group, _, _ := strings.Cut(info.Name, ".")
		require.Equal(t, slices.Contains([]string{"Operator", "Status", "Doctor"}, group), info.NoRateLimit, info.Name)
	}
}

func TestWhatASecondaryDatacenterPassesToThePrimary(t *testing.T) {
	log := &state.Direct{Store: state.NewStore()}
	_, err := state.CopyACLs.Submit(t.Context(), log, model.ACLSet{Tokens: []*model.Token{
		{AccessorID: "local", SecretID: "local-secret", Local: true}, {AccessorID: "global", SecretID: "global-secret"},
	}})
	require.NoError(t, err)
	passed := func(dc Secondary, operation Operation, body any) bool {
		request, err := operation.Decode(body)
		require.NoError(t, err)
		forPrimary, err := operation.ForPrimary(dc, request)
		require.NoError(t, err)
		return forPrimary
	}
	off := Secondary{State: log.Store.Snapshot(), Token: "global-secret"}
	noCopy, copied := off, off
	noCopy.ACLs, copied.ACLs, copied.CopiesTokens = true, true, true

	var withoutCopy, withCopy []string
	for operation := range All() {
		name := operation.Info().Name
		require.False(t, strings.HasPrefix(name, "ACL.") && passed(off, operation, nil), name)
		if passed(copied, operation, nil) {
			withCopy = append(withCopy, name)
		} else if passed(noCopy, operation, nil) {
			withoutCopy = append(withoutCopy, name)
		}
	}
	require.Subset(t, withCopy, []string{
		"ACL.Bootstrap", "ACL.SetPolicy", "ACL.DeletePolicy", "ACL.SetRole", "ACL.DeleteRole", "ACL.SetToken", "ACL.CloneToken", "ACL.DeleteToken",
	})
	require.ElementsMatch(t, []string{
		"ACL.GetToken", "ACL.ListTokens", "ACL.OwnToken", "ACL.GetAuthMethod", "ACL.ListAuthMethods", "ACL.GetBindingRule", "ACL.ListBindingRules",
		"ACL.CheckChange", "ACL.ExplainToken",
	}, withoutCopy)
	require.False(t, passed(copied, SetKey.Untyped, nil))

	for accessor, want := range map[string]bool{"local": false, "global": true, "unknown": true} {
		require.Equal(t, want, passed(copied, DeleteToken.Untyped, accessor), accessor)
		require.Equal(t, want, passed(copied, CloneToken.Untyped, state.TokenClone{Of: accessor}), accessor)
		require.Equal(t, want, passed(copied, SetToken.Untyped, state.TokenWrite{Record: model.Token{AccessorID: accessor}}), accessor)
	}
	newLocal := state.TokenWrite{Record: model.Token{Local: true}, Create: true}
	require.False(t, passed(copied, SetToken.Untyped, newLocal))
	_, err = SetToken.Untyped.ForPrimary(noCopy, newLocal)
	require.ErrorContains(t, err, "Local tokens are disabled")
}
