// Package query asks the cluster what several families of commands need to know, and picks among its answers.
//
// Clients such as workflow managers tell an outage from an empty queue, and an unknown job from a fault, by Slurm's
// exact phrases. So the error of every call to the daemon passes through one of the functions in errors.go.
package query
