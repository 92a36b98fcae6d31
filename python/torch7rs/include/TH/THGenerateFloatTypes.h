/* Includes the template TH_GENERIC_FILE for Float and Double. */
#define Real Float
#include "THGenerateType.h"
#define Real Double
#include "THGenerateType.h"
#undef TH_GENERIC_FILE
