package authmethod

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/security/authmethod/authtest"
	"muster/internal/security/authmethod/awslogin"
)

const awsAccountARN = "arn:aws:iam::" + authtest.AWSAccount + ":"

func signAWS(t *testing.T, opts awslogin.Options) awslogin.Request {
	opts.AccessKeyID, opts.SecretAccessKey = authtest.AWSKeyID, authtest.AWSSecret
	token, err := awslogin.Sign(t.Context(), opts)
	require.NoError(t, err)
	request, err := awslogin.Decode(token)
	require.NoError(t, err)
	return request
}

func TestAWSLogin(t *testing.T) {
	endpoint := authtest.NewAWS(t)
	m := method(t, model.AuthAWS, object{
		"BoundIAMPrincipalARNs": []string{awsAccountARN + "role/Web"}, "STSEndpoint": endpoint, "ServerIDHeaderValue": "prod",
	})
	for region, address := range map[string]string{"": "https://sts.amazonaws.com/", "eu-west-1": "https://sts.eu-west-1.amazonaws.com/"} {
		request := signAWS(t, awslogin.Options{Region: region, ServerID: "prod"})
		require.Equal(t, address, request.URL)
		identity, err := m.Inspect(t.Context(), request.Encode())
		require.NoError(t, err)
		require.Equal(t, AWSAttributes{EntityName: "Web", EntityID: "AROAWeb", AccountID: authtest.AWSAccount}, identity.AWSAttributes)
	}
	for want, change := range map[string]func(*awslogin.Request){
		"ServerIDHeaderValue": func(r *awslogin.Request) { r.Header.Set(awslogin.ServerIDHeader, "test") },
		"does not cover": func(r *awslogin.Request) {
			*r = signAWS(t, awslogin.Options{})
			r.Header.Set(awslogin.ServerIDHeader, "prod")
		},
		"SignatureDoesNotMatch":   func(r *awslogin.Request) { r.Header.Set("X-Amz-Date", "20200101T000000Z") },
		"AllowedSTSHeaderValues":  func(r *awslogin.Request) { r.Header.Set("Accept", "application/json") },
		"not a POST of GetCaller": func(r *awslogin.Request) { r.Body += "&Action=AssumeRoleWithWebIdentity" },
		"has parameters":          func(r *awslogin.Request) { r.URL += "?Action=AssumeRoleWithWebIdentity" },
	} {
		request := signAWS(t, awslogin.Options{ServerID: "prod"})
		change(&request)
		_, err := m.Inspect(t.Context(), request.Encode())
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, ErrProvider)
	}

	other := method(t, model.AuthAWS, object{"BoundIAMPrincipalARNs": []string{awsAccountARN + "role/We"}, "STSEndpoint": endpoint})
	_, err := other.Inspect(t.Context(), signAWS(t, awslogin.Options{}).Encode())
	require.ErrorContains(t, err, "not in BoundIAMPrincipalARNs")
}

func TestACallerCannotChooseWhoVouchesForIt(t *testing.T) {
	m := method(t, model.AuthAWS, object{"BoundIAMPrincipalARNs": []string{awsAccountARN + "role/Web"}})
	_, err := m.Inspect(t.Context(), signAWS(t, awslogin.Options{STSEndpoint: authtest.NewAWS(t)}).Encode())
	require.ErrorContains(t, err, "which is not AWS")

	for host, want := range map[string]bool{
		"sts.amazonaws.com": true, "sts.us-gov-west-1.amazonaws.com": true, "sts.cn-north-1.amazonaws.com.cn": true, "sts-fips.us-east-1.amazonaws.com": true,
		"sts.s3.amazonaws.com": false, "sts.s3-us-west-1.amazonaws.com": false, "sts.amazonaws.com.example.org": false, "sts.amazonaws.com:8443": false,
	} {
		require.Equal(t, want, stsService.MatchString(host), host)
	}
}

func TestAWSLoginWithEntityDetails(t *testing.T) {
	endpoint := authtest.NewAWS(t)
	m := method(t, model.AuthAWS, object{
		"BoundIAMPrincipalARNs": []string{awsAccountARN + "role/apps/*"}, "STSEndpoint": endpoint, "IAMEndpoint": endpoint,
		"EnableIAMEntityDetails": true, "IAMEntityTags": []string{"service", "team-name"},
	})
	request := signAWS(t, awslogin.Options{STSEndpoint: endpoint, IncludeEntity: true})
	identity, err := m.Inspect(t.Context(), request.Encode())
	require.NoError(t, err)
	require.Equal(t, "/apps/", identity.EntityPath)
	require.Equal(t, map[string]string{"service": "billing", "team-name": ""}, identity.EntityTags)
	s := stateWith(t, m, model.BindingRule{Selector: `entity_tags.service == billing`, BindType: "service", BindName: "${entity_tags.service}${entity_tags.team-name}"})
	token, _, err := m.Bind(s, identity, "dc1")
	require.NoError(t, err)
	require.Equal(t, "billing", token.ServiceIdentities[0].ServiceName)

	_, err = m.provider.(*awsIAM).describe(t.Context(), request, awslogin.Principal{Kind: "role"}, "AROAOther")
	require.ErrorContains(t, err, "was signed by", "one role may read another")
	_, err = m.Inspect(t.Context(), signAWS(t, awslogin.Options{}).Encode())
	require.True(t, strings.HasSuffix(err.Error(), "-aws-include-entity"), err)
}
