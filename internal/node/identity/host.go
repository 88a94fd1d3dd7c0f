package identity

import (
	"errors"

	"github.com/google/uuid"
	"github.com/shirou/gopsutil/v4/host"
)

// hostNodeID derives a node ID from the machine's own, hashed so that the
// catalog does not publish that.
func hostNodeID() (string, error) {
	hostID, err := host.HostID()
	if err != nil {
		return "", err
	}
	if hostID == "" {
		return "", errors.New("the operating system gave none")
	}
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte("muster node "+hostID)).String(), nil
}
