package model

import "fmt"

// DescribeOwner names what a check with this ServiceID belongs to.
func DescribeOwner(serviceID string) string {
	if serviceID == "" {
		return "the node"
	}
	return fmt.Sprintf("service %q", serviceID)
}

// CheckIDTaken returns the ErrInvalid for a check that would replace one of another
// owner, which would then look healthy for lack of it.
func CheckIDTaken(checkID, holder, claimant string) error {
	return ErrInvalid.Errorf("check ID %q belongs to %s, so %s cannot use it: choose another ID, or deregister that check first",
		checkID, DescribeOwner(holder), DescribeOwner(claimant))
}
