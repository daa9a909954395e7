package peer

// This file asks a node for the last lines of a job's output.

import (
	"context"
	"os"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/logs"
	"skerry/node/report"
	"skerry/node/state"
)

// ErrorTail reads the last lines of the error file of a batch job that has run, as its owner. If the job's node does
// not answer, it reads them here, since most files are on a shared file system.
func (s *Service) ErrorTail(ctx context.Context, j *job.Job) api.Tail {
	_, path := j.OutputPaths()
	if path == os.DevNull {
		return api.Tail{}
	}
	request := &logs.Request{
		Run:   j.Run(),
		Owner: j.User,
		Path:  path,
		Last:  &logs.LastLines{Count: report.ErrorLinesRead, WithText: true},
	}
	node := j.Allocation[0].Node
	tail, err := s.tail(ctx, node, request)
	if api.Is(err, api.Unreachable) {
		if here, localErr := s.Logs.Tail(ctx, j.User.UID, request); localErr == nil {
			return here
		}
	}
	if err != nil {
		return api.Tail{Node: node, Path: path, Problem: err.Error()}
	}
	return tail
}

// tail gives a node longer to answer than that waits for a file system.
func (s *Service) tail(ctx context.Context, node string, request *logs.Request) (api.Tail, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if node == s.Node {
		return s.Logs.Tail(ctx, request.Owner.UID, request)
	}
	conn, err := s.dial(ctx, node)
	if err != nil {
		return api.Tail{}, err
	}
	question := Request{By: state.Caller{UID: request.Owner.UID}, Tail: request}
	var response api.Response
	if err := wire.Exchange(ctx, conn, question, maxResponse, &response); err != nil {
		return api.Tail{}, noAnswerError(node, err)
	}
	if response.Error != nil {
		return api.Tail{}, response.Error
	}
	return api.ErrorTail.Decode(response.Body)
}
