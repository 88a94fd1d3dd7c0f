package cloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// at returns the settings that reach a new endpoint.
func at(t *testing.T, service string, handler http.HandlerFunc) string {
	isolateAWS(t)
	return staticKeys + " region=eu-west-1 service=" + service + " endpoint=" + serveSigned(t, service, "eu-west-1", "STATIC", "", handler)
}

func TestEC2ListsEveryPage(t *testing.T) {
	settings := at(t, "ec2", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "DescribeInstances", r.FormValue("Action"))
		assert.Equal(t, "instance-state-name=running", r.FormValue("Filter.2.Name")+"="+r.FormValue("Filter.2.Value.1"))
		switch token := r.FormValue("NextToken"); {
		case r.FormValue("Filter.1.Name") != "tag:role" || r.FormValue("Filter.1.Value.1") != "a b&c":
			writeInstances(w, "")
		case token == "":
			writeInstances(w, "empty+page=", `<privateIpAddress>127.0.0.2</privateIpAddress><ipAddress>127.0.1.2</ipAddress>
				<networkInterfaceSet>
				<item><privateIpAddress>127.0.0.9</privateIpAddress><ipv6AddressesSet><item><ipv6Address>2001:db8::1</ipv6Address></item></ipv6AddressesSet></item>
				<item><ipv6AddressesSet><item><ipv6Address>2001:db8::2</ipv6Address></item></ipv6AddressesSet></item>
				</networkInterfaceSet>`, "")
		case token == "empty+page=":
			writeInstances(w, "last")
		default:
			writeInstances(w, "", "<privateIpAddress>127.0.0.3</privateIpAddress>")
		}
	})
	for addrType, want := range map[string][]string{
		"":           {"127.0.0.2", "127.0.0.3"},
		"private_v4": {"127.0.0.2", "127.0.0.3"},
		"public_v4":  {"127.0.1.2"},
		"public_v6":  {"2001:db8::1", "2001:db8::2"},
	} {
		addrs, err := Discover(t.Context(), `provider=aws tag_key=role tag_value="a b&c" `+settings+" addr_type="+addrType)
		require.NoError(t, err)
		require.Equal(t, want, addrs, addrType)
	}
	_, err := Discover(t.Context(), "provider=aws tag_key=role tag_value=other "+settings)
	require.ErrorContains(t, err, "no matching instance")
}

// serveECS has clusters 1 and 2, each with tasks 0 to 249. Tasks 7, 8 and 207 have the tag,
// but 8 is stopping. Tasks from 200 up are of the family "late".
func serveECS(t *testing.T) http.HandlerFunc {
	type object = map[string]any
	return func(w http.ResponseWriter, r *http.Request) {
		var input object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&input))
		assert.Equal(t, "application/x-amz-json-1.1", r.Header.Get("Content-Type"))
		output := object{}
		switch strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonEC2ContainerServiceV20141113.") {
		case "ListClusters":
			output = object{"clusterArns": []string{"1"}, "nextToken": "more"}
			if input["nextToken"] == "more" {
				output = object{"clusterArns": []string{"2"}, "nextToken": nil}
			}
		case "ListTasks":
			assert.Equal(t, "RUNNING", input["desiredStatus"])
			first, _ := strconv.Atoi(fmt.Sprint(input["nextToken"]))
			if input["family"] == "late" {
				first = 200
			}
			var arns []string
			for n := first; n < min(first+100, 250); n++ {
				arns = append(arns, strconv.Itoa(n))
			}
			output["taskArns"] = arns
			if first < 200 {
				output["nextToken"] = strconv.Itoa(first + 100)
			}
		case "DescribeTasks":
			assert.Equal(t, []any{"TAGS"}, input["include"])
			assert.LessOrEqual(t, len(input["tasks"].([]any)), 100)
			var tasks []object
			for _, n := range input["tasks"].([]any) {
				role, status := "client", "RUNNING"
				if n == "7" || n == "8" || n == "207" {
					role = "server"
				}
				if n == "8" {
					status = "STOPPED"
				}
				details := []object{{"name": "subnetId", "value": "s"}, {"name": "privateIPv4Address", "value": fmt.Sprintf("127.0.%s.%s", input["cluster"], n)}}
				tasks = append(tasks, object{"desiredStatus": status, "tags": []object{{"key": "role", "value": role}}, "attachments": []object{{"details": details}}})
			}
			output["tasks"] = tasks
		}
		assert.NoError(t, json.NewEncoder(w).Encode(output))
	}
}

func TestECSListsEveryPage(t *testing.T) {
	spec := "provider=aws tag_key=role tag_value=server " + at(t, "ecs", serveECS(t))
	for limit, want := range map[string][]string{
		"":                 {"127.0.1.7", "127.0.1.207", "127.0.2.7", "127.0.2.207"},
		" ecs_cluster=2":   {"127.0.2.7", "127.0.2.207"},
		" ecs_family=late": {"127.0.1.207", "127.0.2.207"},
	} {
		addrs, err := Discover(t.Context(), spec+limit)
		require.NoError(t, err)
		require.Equal(t, want, addrs, limit)
	}
}

func refuse(w http.ResponseWriter, code string) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `<Response><Errors><Error><Code>%s</Code><Message>No.</Message></Error></Errors></Response>`, code)
}

func TestAWSRetriesWhenThrottled(t *testing.T) {
	var calls atomic.Int32
	requireOneInstance(t, at(t, "ec2", func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			refuse(w, "RequestLimitExceeded")
			return
		}
		oneInstance(w, r)
	}))
}

func TestAWSSignsWithTheServersTime(t *testing.T) {
	requireOneInstance(t, at(t, "ec2", func(w http.ResponseWriter, r *http.Request) {
		now := time.Now().Add(time.Hour)
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		if now.Sub(signedAt(r)).Abs() > 5*time.Minute {
			refuse(w, "RequestExpired")
			return
		}
		oneInstance(w, r)
	}))
}

func TestAWSErrorsNameTheCauseAndNoSecret(t *testing.T) {
	for _, c := range []struct {
		service, want string
		handler       http.HandlerFunc
	}{
		{"ec2", `status 400, UnauthorizedOperation: "No."`, func(w http.ResponseWriter, _ *http.Request) { refuse(w, "UnauthorizedOperation") }},
		{"ec2", "status 404", http.NotFound},
		{"ec2", "<html>", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html></html>") }},
		{"ec2", "larger than 32 MiB", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxAWSResponseBytes+1)) }},
		{"ecs", `ECS ListClusters: status 400, InvalidSignatureException: "Wrong."`, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"__type": "com.amazon.coral.service#InvalidSignatureException", "message": "Wrong.\n\nx-amz-security-token:secret"}`)
		}},
	} {
		_, err := Discover(t.Context(), "provider=aws "+at(t, c.service, c.handler))
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestEndlessListingIsRefused(t *testing.T) {
	_, err := allPages(func(token string) ([]string, string, error) { return nil, token + "x", nil })
	require.ErrorContains(t, err, "more than 1000 pages")
}

func TestAWSWarnsOfSettingsWithoutEffect(t *testing.T) {
	for settings, want := range map[string]string{
		"service=eks":                     "so ec2 is used",
		"addr_type=public":                "so private_v4 is used",
		"service=ecs addr_type=public_v4": "so private_v4 is used",
		"ecs_family=web":                  "without service=ecs",
		"access_key_id=KEY":               "unless both are set",
	} {
		warnings := Warnings("provider=aws " + settings)
		require.Len(t, warnings, 1, settings)
		require.Contains(t, warnings[0], want)
	}
	require.Empty(t, Warnings("provider=aws addr_type=public_v6 "+staticKeys))
	require.Empty(t, Warnings("provider=aws service=ecs ecs_cluster=web"))
}
