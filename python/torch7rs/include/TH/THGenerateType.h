/* Includes the template TH_GENERIC_FILE once, for the type that `Real` names. */
#ifndef TH_GENERIC_FILE
#error "TH_GENERIC_FILE must name a template"
#endif

#ifndef TH_GENERATE_TYPE_INC
#define TH_GENERATE_TYPE_INC
#include "THGeneral.h"
#define TH_TYPE_Byte 0
#define TH_TYPE_Char 1
#define TH_TYPE_Short 2
#define TH_TYPE_Int 3
#define TH_TYPE_Long 4
#define TH_TYPE_Float 5
#define TH_TYPE_Double 6
#define TH_TYPE_Half 7
#define TH_TYPE TH_CONCAT_2(TH_TYPE_, Real)
#endif

#if TH_TYPE == TH_TYPE_Byte
#define TH_REAL_IS_BYTE
#define real unsigned char
#define THInf UCHAR_MAX
#elif TH_TYPE == TH_TYPE_Char
#define TH_REAL_IS_CHAR
#define real char
#define THInf CHAR_MAX
#elif TH_TYPE == TH_TYPE_Short
#define TH_REAL_IS_SHORT
#define real short
#define THInf SHRT_MAX
#elif TH_TYPE == TH_TYPE_Int
#define TH_REAL_IS_INT
#define real int
#define THInf INT_MAX
#elif TH_TYPE == TH_TYPE_Long
#define TH_REAL_IS_LONG
#define real long
#define THInf LONG_MAX
#elif TH_TYPE == TH_TYPE_Float
#define TH_REAL_IS_FLOAT
#define real float
#define THInf FLT_MAX
#elif TH_TYPE == TH_TYPE_Double
#define TH_REAL_IS_DOUBLE
#define real double
#define THInf DBL_MAX
#elif TH_TYPE == TH_TYPE_Half
#define TH_REAL_IS_HALF
#define real THHalf
#endif

#if TH_TYPE < TH_TYPE_Float
#define accreal long
#elif TH_TYPE < TH_TYPE_Half
#define accreal double
#else
#define accreal float
#endif

#include TH_GENERIC_FILE

#undef Real
#undef real
#undef accreal
#undef THInf
#undef TH_REAL_IS_BYTE
#undef TH_REAL_IS_CHAR
#undef TH_REAL_IS_SHORT
#undef TH_REAL_IS_INT
#undef TH_REAL_IS_LONG
#undef TH_REAL_IS_FLOAT
#undef TH_REAL_IS_DOUBLE
#undef TH_REAL_IS_HALF
