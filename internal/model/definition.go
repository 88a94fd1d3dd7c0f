package model

import "time"

// ServiceDefinition is a service as written in a configuration file or sent to
// an agent.
type ServiceDefinition struct {
	Service
	Check  *CheckDefinition
	Checks []CheckDefinition
	Token  string

	// Normalized stores these in the Service.
	Proxy   *ProxyConfig
	Connect *ConnectDefinition
}

// CheckDefinition is a check as written in a configuration file or sent to an agent.
type CheckDefinition struct {
	ID        string
	CheckID   string // the spelling of ID inside a service definition
	Name      string
	Notes     string
	ServiceID string
	Status    Status // until the first result; critical if empty
	Token     string
	Probe

	SuccessBeforePassing   int
	FailuresBeforeWarning  int
	FailuresBeforeCritical int
	OutputMaxSize          int
}

// Probe says what a check does, and how often.
type Probe struct {
	Interval                       time.Duration
	Timeout                        time.Duration
	DeregisterCriticalServiceAfter time.Duration

	HTTP             string
	Method           string
	Header           map[string][]string
	Body             string
	DisableRedirects bool

	TCP       string
	TCPUseTLS bool
	UDP       string

	GRPC       string
	GRPCUseTLS bool

	H2PING       string
	H2PingUseTLS *bool // true if unset

	TLSServerName string
	TLSSkipVerify bool

	Args              []string
	ScriptArgs        []string // the older spelling of Args
	DockerContainerID string
	Shell             string

	TTL time.Duration

	AliasNode    string
	AliasService string

	OSService   string
	SessionName string
}
