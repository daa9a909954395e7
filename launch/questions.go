package launch

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"skerry/launch/protocol"
)

// errClosed is the answer of a slot whose loop has returned.
var errClosed = errors.New("the node is shutting down")

// ask sends a question after all commands so far, and waits for its answer.
func (s *slotClient) ask(ctx context.Context, question protocol.Command) (protocol.Message, error) {
	number, answers := s.questions.add()
	defer s.questions.remove(number)
	question.Question = number
	select {
	case <-s.done: // Nothing empties the queue any more.
	default:
		s.commands.Put(question)
	}
	select {
	case answer := <-answers:
		if answer.Error != "" {
			return answer, errors.New(answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return protocol.Message{}, fmt.Errorf("waiting for the supervisor: %w", ctx.Err())
	case <-s.done:
		return protocol.Message{}, errClosed
	}
}

// questions matches a supervisor's answers with the callers that wait for them.
type questions struct {
	mu         sync.Mutex
	waiting    map[uint64]chan protocol.Message
	lastNumber uint64
}

// add numbers a new question, and returns the channel on which its answer will come.
func (q *questions) add() (uint64, <-chan protocol.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastNumber++
	answers := make(chan protocol.Message, 1)
	q.waiting[q.lastNumber] = answers
	return q.lastNumber, answers
}

func (q *questions) remove(number uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.waiting, number)
}

func (q *questions) isWaiting(number uint64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting[number] != nil
}

// answer drops a message that nobody waits for.
func (q *questions) answer(message protocol.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if answers := q.waiting[message.Question]; answers != nil {
		delete(q.waiting, message.Question)
		answers <- message
	}
}
