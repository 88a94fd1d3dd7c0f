package telemetry

import (
	"context"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"
)

// HostInfo describes the machine, in the shape of /v1/agent/host.
type HostInfo struct {
	Memory         *mem.VirtualMemoryStat
	CPU            []cpu.InfoStat
	Host           *host.InfoStat
	Disk           *disk.UsageStat
	CollectionTime int64    // Unix nanoseconds
	Errors         []string // why a part is missing
}

// Host describes this machine and the file system that holds path.
func Host(ctx context.Context, path string) HostInfo {
	info := HostInfo{CollectionTime: time.Now().UnixNano()}
	var errs [4]error
	info.Memory, errs[0] = mem.VirtualMemoryWithContext(ctx)
	info.CPU, errs[1] = cpu.InfoWithContext(ctx)
	info.Host, errs[2] = host.InfoWithContext(ctx)
	info.Disk, errs[3] = disk.UsageWithContext(ctx, path)
	for _, err := range errs {
		if err != nil {
			info.Errors = append(info.Errors, err.Error())
		}
	}
	return info
}
