#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 231
#define EINTR 4

// func cloneAndCall(number, arg1, arg2, arg3 uintptr, first *childCall) (result uintptr)
//
// clone.go says what this does. Parent and child have the same stack, so the child must never write to it.
// R12 points to the call that the child is making.
TEXT ·cloneAndCall(SB), NOSPLIT, $0-48
	// The runtime, and its garbage collector, go on without this thread while it waits in the clone.
	CALL runtime·entersyscall(SB)
	MOVQ number+0(FP), AX
	MOVQ arg1+8(FP), DI
	MOVQ arg2+16(FP), SI
	MOVQ arg3+24(FP), DX
	XORQ R10, R10
	XORQ R8, R8
	MOVQ first+32(FP), R12
	SYSCALL
	TESTQ AX, AX
	JEQ  child

	// This is the parent, and the child has run its program or has exited.
	MOVQ AX, result+40(FP)
	CALL runtime·exitsyscall(SB)
	RET

next:
	ADDQ $childCall__size, R12

child:
	MOVQ childCall_number(R12), AX
	MOVQ (childCall_args+0)(R12), DI
	MOVQ (childCall_args+8)(R12), SI
	MOVQ (childCall_args+16)(R12), DX
	MOVQ (childCall_args+24)(R12), R10
	SYSCALL

	// An interrupted call is made again.
	CMPQ AX, $-EINTR
	JEQ  child

	// The child stores the result, and goes on if the call succeeded or may fail.
	MOVQ AX, childCall_result(R12)
	TESTQ AX, AX
	JGE  next
	CMPQ childCall_mayFail(R12), $0
	JNE  next

	// Otherwise it exits, and the parent finds the error among the results.
	MOVQ $SYS_exit_group, AX
	MOVQ $const_failureStatus, DI
	SYSCALL
	INT  $3
