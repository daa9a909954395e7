#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94
#define EINTR 4

// func cloneAndCall(number, arg1, arg2, arg3 uintptr, first *childCall) (result uintptr)
//
// clone.go says what this does. Parent and child have the same stack, so the child must never write to it.
// R19 points to the call that the child is making.
TEXT ·cloneAndCall(SB), NOSPLIT, $0-48
	// The runtime, and its garbage collector, go on without this thread while it waits in the clone.
	BL   runtime·entersyscall(SB)
	MOVD number+0(FP), R8
	MOVD arg1+8(FP), R0
	MOVD arg2+16(FP), R1
	MOVD arg3+24(FP), R2
	MOVD $0, R3
	MOVD $0, R4
	MOVD first+32(FP), R19
	SVC
	CBZ  R0, child

	// This is the parent, and the child has run its program or has exited.
	MOVD R0, result+40(FP)
	BL   runtime·exitsyscall(SB)
	RET

next:
	ADD $childCall__size, R19

child:
	MOVD childCall_number(R19), R8
	MOVD (childCall_args+0)(R19), R0
	MOVD (childCall_args+8)(R19), R1
	MOVD (childCall_args+16)(R19), R2
	MOVD (childCall_args+24)(R19), R3
	SVC

	// An interrupted call is made again.
	CMN  $EINTR, R0
	BEQ  child

	// The child stores the result, and goes on if the call succeeded or may fail.
	MOVD R0, childCall_result(R19)
	CMP  $0, R0
	BGE  next
	MOVD childCall_mayFail(R19), R0
	CBNZ R0, next

	// Otherwise it exits, and the parent finds the error among the results.
	MOVD $SYS_exit_group, R8
	MOVD $const_failureStatus, R0
	SVC
	UNDEF
