// Package awslogin makes and reads the bearer token of an aws-iam login: requests to AWS
// that the caller has signed, and that a server sends to learn who the caller is.
package awslogin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// The signed headers that Consul's clients add to sts:GetCallerIdentity.
const (
	ServerIDHeader = "X-Consul-IAM-ServerID"

	entityMethodHeader  = "X-Consul-IAM-GetEntity-Method"
	entityURLHeader     = "X-Consul-IAM-GetEntity-URL"
	entityHeadersHeader = "X-Consul-IAM-GetEntity-Headers"
	entityBodyHeader    = "X-Consul-IAM-GetEntity-Body"
)

// OwnHeaders are all of those headers.
var OwnHeaders = []string{ServerIDHeader, entityMethodHeader, entityURLHeader, entityHeadersHeader, entityBodyHeader}

// A Request is one signed request to AWS.
type Request struct {
	Method, URL, Body string
	Header            http.Header
}

// bearerToken is the JSON that is sent. Its byte slices are in base64.
type bearerToken struct {
	Method  string `json:"iam_http_request_method"`
	URL     []byte `json:"iam_request_url"`
	Headers []byte `json:"iam_request_headers"`
	Body    []byte `json:"iam_request_body"`
}

// Encode returns the request as a bearer token.
func (r Request) Encode() string {
	headers, _ := json.Marshal(r.Header) // only strings, here and below
	text, _ := json.Marshal(bearerToken{r.Method, []byte(r.URL), headers, []byte(r.Body)})
	return string(text)
}

// Decode returns the request in a bearer token.
func Decode(text string) (Request, error) {
	var token bearerToken
	if err := json.Unmarshal([]byte(text), &token); err != nil {
		return Request{}, errors.New("the bearer token is not a signed AWS request")
	}
	header, err := parseHeader(token.Headers)
	return Request{Method: token.Method, URL: string(token.URL), Body: string(token.Body), Header: header}, err
}

// parseHeader folds names that differ in case, so that a check sees every value.
func parseHeader(text []byte) (http.Header, error) {
	var given map[string][]string
	if err := json.Unmarshal(text, &given); err != nil {
		return nil, errors.New("the headers of the AWS request are not a JSON object of lists")
	}
	header := http.Header{}
	for name, values := range given {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	return header, nil
}

// Entity returns the iam:GetRole or iam:GetUser request that travels in the headers.
func (r Request) Entity() (Request, error) {
	if r.Header.Get(entityHeadersHeader) == "" {
		return Request{}, errors.New("the auth method has EnableIAMEntityDetails, so the login needs -aws-include-entity")
	}
	header, err := parseHeader([]byte(r.Header.Get(entityHeadersHeader)))
	return Request{
		Method: r.Header.Get(entityMethodHeader), URL: r.Header.Get(entityURLHeader), Body: r.Header.Get(entityBodyHeader), Header: header,
	}, err
}

func (r Request) carry(entity Request) {
	headers, _ := json.Marshal(entity.Header)
	r.Header.Set(entityMethodHeader, entity.Method)
	r.Header.Set(entityURLHeader, entity.URL)
	r.Header.Set(entityHeadersHeader, string(headers))
	r.Header.Set(entityBodyHeader, entity.Body)
}

// A Principal is an IAM role or user.
type Principal struct {
	Partition, Account string
	Kind               string // "role" or "user"
	Name               string // without its path
}

// ParsePrincipal reads the ARN of a role, a user or a role's session.
func ParsePrincipal(arn string) (Principal, error) {
	parts := strings.SplitN(arn, ":", 6)
	if len(parts) == 6 && parts[0] == "arn" {
		path := strings.Split(parts[5], "/")
		switch {
		case parts[2] == "sts" && path[0] == "assumed-role" && len(path) == 3:
			return Principal{parts[1], parts[4], "role", path[1]}, nil
		case parts[2] == "iam" && (path[0] == "role" || path[0] == "user") && len(path) > 1:
			return Principal{parts[1], parts[4], path[0], path[len(path)-1]}, nil
		}
	}
	return Principal{}, fmt.Errorf("%.300q is not the ARN of an IAM role or user", arn)
}

// ARN returns the principal's ARN without a path.
func (p Principal) ARN() string {
	return "arn:" + p.Partition + ":iam::" + p.Account + ":" + p.Kind + "/" + p.Name
}

// Action is the IAM call that describes the principal.
func (p Principal) Action() string {
	if p.Kind == "role" {
		return "GetRole"
	}
	return "GetUser"
}
