/* TH from plain C: solves a linear system. docs/lua/c-api.md says how to build it. */
#include <TH.h>

int main(void) {
  THDoubleTensor *a = THDoubleTensor_new(), *b = THDoubleTensor_new();
  THDoubleTensor *x = THDoubleTensor_new(), *lu = THDoubleTensor_new();
  THDoubleTensor_eye(a, 2, 2);
  THDoubleTensor_add(a, a, 1);
  THDoubleTensor_range(b, 4, 5, 1);
  THDoubleTensor_resize2d(b, 2, 1);

  THDoubleTensor_gesv(x, lu, b, a);
  printf("x = %g, %g\n", THDoubleTensor_get2d(x, 0, 0), THDoubleTensor_get2d(x, 1, 0));

  THDoubleTensor *all[] = {a, b, x, lu};
  for (int i = 0; i < 4; i++) THDoubleTensor_free(all[i]);
  return 0;
}
