/* Includes the template TH_GENERIC_FILE for each type that has arithmetic. */
#define Real Byte
#include "THGenerateType.h"
#define Real Char
#include "THGenerateType.h"
#define Real Short
#include "THGenerateType.h"
#define Real Int
#include "THGenerateType.h"
#define Real Long
#include "THGenerateType.h"
#define Real Float
#include "THGenerateType.h"
#define Real Double
#include "THGenerateType.h"
#undef TH_GENERIC_FILE
