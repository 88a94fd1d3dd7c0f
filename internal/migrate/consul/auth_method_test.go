package consul

import "testing"

func TestAMethodIsCarriedOverWithAllItsRulesOrNotAtAll(t *testing.T) {
	const id, jwt = "8d1e0c5a-0000-4000-8000-00000000000", `"Type":"jwt","MaxTokenTTL":"1h","Config":{"JWKSURL":"https://example.invalid"}`
	var d Data
	d.addACLs(parse[[]policy](t, `[{"ID":"`+id+`1","Name":"broken","Rules":"key {"}]`), nil, nil, logins{
		parse[[]authMethod](t, `[{"Name":"Good",`+jwt+`}, {"Name":"typo",`+jwt+`}, {"Name":"tainted",`+jwt+`},
			{"Name":"spaces","NamespaceRules":[{"BindNamespace":"a"}],`+jwt+`}]`),
		parse[[]bindingRule](t, `[
			{"ID":"`+id+`2","AuthMethod":"good","BindType":"role","BindName":"a"},
			{"ID":"`+id+`3","AuthMethod":"typo","BindType":"role","BindName":"a"},
			{"ID":"`+id+`4","AuthMethod":"typo","BindType":"role","BindName":"${value.absent}"},
			{"ID":"`+id+`5","AuthMethod":"tainted","BindType":"policy","BindName":"broken"}]`),
	})
	wantData(t, d, "[Good "+id+"2]", "[broken typo tainted spaces]", "map[]")
}
