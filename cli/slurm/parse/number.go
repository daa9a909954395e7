package parse

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// WholeNumber reads a number from zero up. As in Slurm, a K after it multiplies by 1024, and an M by 1024 twice.
func WholeNumber(text string) (int, error) {
	digits := strings.ToLower(strings.TrimSpace(text))
	multiplier := 1
	switch {
	case strings.HasSuffix(digits, "k"):
		digits = strings.TrimSuffix(digits, "k")
		multiplier = 1 << 10
	case strings.HasSuffix(digits, "m"):
		digits = strings.TrimSuffix(digits, "m")
		multiplier = 1 << 20
	}
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || int(number)*multiplier > math.MaxInt32 {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to 2147483647", text)
	}
	return int(number) * multiplier, nil
}

// Count is WholeNumber from one up.
func Count(text string) (int, error) {
	count, err := WholeNumber(text)
	if err != nil || count == 0 {
		return 0, fmt.Errorf("%.40q is not a count; write a whole number from 1 up", text)
	}
	return count, nil
}

// CountRange reads "MIN-MAX", or one count that is both.
func CountRange(text string) (least, most int, err error) {
	leastText, mostText, isRange := strings.Cut(text, "-")
	if !isRange {
		mostText = leastText
	}
	least, errLeast := Count(leastText)
	most, errMost := Count(mostText)
	if errLeast != nil || errMost != nil || most < least {
		return 0, 0, fmt.Errorf("%.40q is not a count or a rising range; write one like 2 or 2-4", text)
	}
	return least, most, nil
}

// Integer reads a number that may be negative.
func Integer(text string) (int, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return int(number), nil
}

// YesNo reads the many ways to write yes and no. A missing value means yes.
func YesNo(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "", "1", "y", "yes", "true", "on":
		return true, nil
	case "0", "n", "no", "false", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither yes nor no", text)
}

// Priority reads a job's priority, or TOP.
func Priority(text string) (int64, error) {
	const topPriority = math.MaxUint32 - 2 // Slurm keeps the two values above this for "unset" and "infinite".
	if strings.EqualFold(text, "TOP") {
		return topPriority, nil
	}
	var priority uint32
	if _, err := fmt.Sscanln(text, &priority); err != nil {
		return 0, fmt.Errorf("%.40q is not a priority; write a whole number from 0 up, or TOP", text)
	}
	return int64(priority), nil
}

// Signal reads a signal's number, or its name with or without "SIG".
func Signal(text string) (int, error) {
	const lastSignal = 64 // This is SIGRTMAX on Linux.
	number, err := strconv.Atoi(text)
	if err != nil {
		name := "SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")
		number = int(unix.SignalNum(name))
	}
	if number < 1 || number > lastSignal {
		return 0, fmt.Errorf("%.40q is not a signal; write a name such as USR1, or its number", text)
	}
	return number, nil
}
