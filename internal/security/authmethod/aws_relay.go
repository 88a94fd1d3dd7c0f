package authmethod

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/security/authmethod/awslogin"
)

// An awsService is the hosts at which AWS itself answers. The caller chooses the URL, so a
// looser pattern would let in one that the caller runs, such as a bucket named "sts".
type awsService = *regexp.Regexp

const awsRegion = `(us|eu|ap|ca|sa|me|af|il|mx|cn)(-gov)?-[a-z]+-\d+`

var (
	stsService awsService = regexp.MustCompile(`^sts(-fips)?(\.` + awsRegion + `)?\.amazonaws\.com$|^sts\.cn-[a-z]+-\d+\.amazonaws\.com\.cn$|^sts\.` + awsRegion + `\.api\.aws$`)
	iamService awsService = regexp.MustCompile(`^iam(-fips)?(\.us-gov)?\.amazonaws\.com$|^iam\.cn-north-1\.amazonaws\.com\.cn$`)
)

// awsHeaders are those that AWS's SDKs send. Others could change what AWS answers.
var awsHeaders = []string{
	"Authorization", "Content-Length", "Content-Type", "Host", "User-Agent", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request",
	"X-Amz-Algorithm", "X-Amz-Content-Sha256", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Security-Token",
	"X-Amz-Signature", "X-Amz-SignedHeaders", "X-Amz-User-Agent",
}

var signedHeaders = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^\s,]+, ?SignedHeaders=([a-z0-9;_-]+), ?Signature=[0-9a-f]+$`)

// checkServerID keeps a login that was signed for another cluster from being replayed here.
func (a *awsIAM) checkServerID(header http.Header) error {
	if a.ServerIDHeaderValue == "" {
		return nil
	}
	if got := header.Values(awslogin.ServerIDHeader); len(got) != 1 || got[0] != a.ServerIDHeaderValue {
		return fmt.Errorf("the login's %s is %.200q, which is not ServerIDHeaderValue", awslogin.ServerIDHeader, got)
	}
	signed := signedHeaders.FindStringSubmatch(strings.Join(header.Values("Authorization"), "\n"))
	if signed == nil || !slices.Contains(strings.Split(signed[1], ";"), strings.ToLower(awslogin.ServerIDHeader)) {
		return fmt.Errorf("the login's signature does not cover %s", awslogin.ServerIDHeader)
	}
	return nil
}

// checkRequest refuses a request that asks for anything but the action.
func (a *awsIAM) checkRequest(request awslogin.Request, action string) error {
	form, err := url.ParseQuery(request.Body)
	if err != nil || request.Method != http.MethodPost || !slices.Equal(form["Action"], []string{action}) {
		return fmt.Errorf("the signed request is not a POST of %s", action)
	}
	for field := range form {
		if !slices.Contains([]string{"Action", "Version", "RoleName", "UserName"}, field) {
			return fmt.Errorf("the signed request has the parameter %.64q", field)
		}
	}
	allowed := slices.Concat(awsHeaders, awslogin.OwnHeaders, a.AllowedSTSHeaderValues)
	for name := range request.Header {
		if !slices.ContainsFunc(allowed, func(known string) bool { return strings.EqualFold(known, name) }) {
			return fmt.Errorf("the signed request has the header %.64q, which is not in AllowedSTSHeaderValues", name)
		}
	}
	return nil
}

// relay sends a caller's request to the configured endpoint, or else to the host of
// the service that it was signed for, and decodes the answer.
func (a *awsIAM) relay(ctx context.Context, request awslogin.Request, service awsService, endpoint, action string, answer any) error {
	if err := a.checkRequest(request, action); err != nil {
		return err
	}
	signedFor, err := url.Parse(request.URL)
	if err != nil || signedFor.RawQuery != "" {
		return errors.New("the signed request's URL is malformed, or has parameters")
	}
	if endpoint == "" {
		if !service.MatchString(signedFor.Host) {
			return fmt.Errorf("the request is signed for %.200q, which is not AWS: for a private one, set STSEndpoint or IAMEndpoint", signedFor.Host)
		}
		endpoint = "https://" + signedFor.Host + "/"
	}
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for retries := 0; ; retries++ {
		outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(request.Body))
		if err != nil {
			return err
		}
		outgoing.Host, outgoing.Header = signedFor.Host, request.Header // the signature covers both
		body, err := exchange(a.client, outgoing)
		if err == nil {
			return providerFault(xml.Unmarshal(body, answer))
		}
		if !errors.Is(err, ErrProvider) || retries >= a.MaxRetries || !pace.Sleep(ctx, backoff.Next()) {
			return err
		}
	}
}
