package authtest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The one role session that the stand-in for AWS knows. The role is at the path /apps/,
// and has the tag service=billing.
const (
	AWSKeyID   = "AKIAMUSTERTEST"
	AWSSecret  = "5ec2e700-aws"
	AWSAccount = "123456789012"
	AWSRole    = "Web"
)

// NewAWS starts a stand-in for STS and IAM that checks signatures, and returns its URL.
func NewAWS(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(serveAWS))
	t.Cleanup(server.Close)
	return server.URL
}

func serveAWS(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one fails the signature
	form, _ := url.ParseQuery(string(body))
	switch {
	case !signatureHolds(r, string(body)):
		http.Error(w, "<ErrorResponse><Error><Code>SignatureDoesNotMatch</Code></Error></ErrorResponse>", http.StatusForbidden)
	case form.Get("Action") == "GetCallerIdentity":
		fmt.Fprintf(w, `<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><GetCallerIdentityResult>
			<Arn>arn:aws:sts::%s:assumed-role/%s/i-123</Arn><UserId>AROA%[2]s:i-123</UserId><Account>%[1]s</Account>
			</GetCallerIdentityResult></GetCallerIdentityResponse>`, AWSAccount, AWSRole)
	default:
		fmt.Fprintf(w, `<GetRoleResponse xmlns="https://iam.amazonaws.com/doc/2010-05-08/"><GetRoleResult><Role>
			<Path>/apps/</Path><Arn>arn:aws:iam::%s:role/apps/%s</Arn><RoleId>AROA%[2]s</RoleId>
			<Tags><member><Key>service</Key><Value>billing</Value></member><member><Key>other</Key><Value>x</Value></member></Tags>
			</Role></GetRoleResult></GetRoleResponse>`, AWSAccount, url.PathEscape(form.Get("RoleName")))
	}
}

var authorization = regexp.MustCompile(`Credential=[^/]+/\d+/([^/]+)/([^/]+)/aws4_request, SignedHeaders=([^,]+),`)

// signatureHolds signs again what arrived, as AWS does.
func signatureHolds(r *http.Request, body string) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	signedAt, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if parts == nil || err != nil {
		return false
	}
	again := &http.Request{Method: r.Method, URL: &url.URL{Host: r.Host, Path: r.URL.Path}, Header: http.Header{}}
	for name := range strings.SplitSeq(parts[3], ";") {
		if name == "content-length" {
			again.ContentLength = int64(len(body))
		} else if name != "host" {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	keys := aws.Credentials{AccessKeyID: AWSKeyID, SecretAccessKey: AWSSecret}
	err = v4.NewSigner().SignHTTP(r.Context(), keys, again, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), parts[2], parts[1], signedAt)
	return err == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}
