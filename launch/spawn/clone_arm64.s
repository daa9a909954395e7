#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94
#define EINTR 4

// func cloneAndCall(number, a1, a2, a3 uintptr, calls *call) (result uintptr)
TEXT ·cloneAndCall(SB), NOSPLIT, $0-48
	BL   runtime·entersyscall(SB)
	MOVD number+0(FP), R8
	MOVD a1+8(FP), R0
	MOVD a2+16(FP), R1
	MOVD a3+24(FP), R2
	MOVD $0, R3
	MOVD $0, R4
	MOVD calls+32(FP), R19
	SVC
	CBZ  R0, child
	MOVD R0, result+40(FP)
	BL   runtime·exitsyscall(SB)
	RET

next:
	ADD $call__size, R19

child:
	MOVD call_number(R19), R8
	MOVD (call_args+0)(R19), R0
	MOVD (call_args+8)(R19), R1
	MOVD (call_args+16)(R19), R2
	MOVD (call_args+24)(R19), R3
	SVC
	CMN  $EINTR, R0
	BEQ  child
	MOVD R0, call_result(R19)
	CMP  $0, R0
	BGE  next
	MOVD call_mayFail(R19), R0
	CBNZ R0, next
	MOVD $SYS_exit_group, R8
	MOVD $127, R0
	SVC
	UNDEF
