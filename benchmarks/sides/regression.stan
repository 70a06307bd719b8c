// Every benchmark model in one program, so that it is compiled once. See problem.py for the data.
data {
  // 1 normal, 2 student-t, 3 gamma, 4 bernoulli, 5 binomial, 6 poisson, 7 negative-binomial, 8 categorical
  int family;
  int N, P, D, S, K, L;
  matrix[N, D] X;  // without the intercept, and without an indexed factor
  matrix[N, max(S - 1, 0)] Z;
  vector[family <= 3 ? N : 0] y;
  array[family > 3 ? N : 0] int count;
  array[family == 5 ? N : 0] int trials;
  array[L > 0 ? N : 0] int level;
  matrix[L > 0 ? D : 0, P] to_slopes;
  matrix[L, P] to_levels;
  matrix[P, P] b_scaled;
  matrix[S, S] s_scaled;
  vector[P] b_mean;
  real b_sd;
  vector[S] s_mean, s_sd;
}
transformed data {
  real sum_log_y = family == 3 ? sum(log(y)) : 0;
}
parameters {
  vector<offset=to_vector(rep_matrix(b_mean, K))>[P * K] b;
  vector<offset=s_mean>[S] s;
  vector<lower=0>[family == 2] nu;
}
model {
  if (S > 1) {
    s_scaled * s ~ normal(s_mean, s_sd);
  } else {
    s ~ normal(s_mean, s_sd);
  }
  if (family == 8) {
    matrix[P, K + 1] B = append_col(rep_vector(0, P), to_matrix(b, P, K));
    to_vector(b_scaled * to_matrix(b, P, K)) ~ normal(0, b_sd);
    count ~ categorical_logit_glm(X, B[1]', B[2:]);
  } else if (L > 0) {
    b_scaled * b ~ normal(b_mean, b_sd);
    y ~ normal_id_glm(X, (to_levels * b)[level], to_slopes * b, exp(s[1]));
  } else {
    real a = b[1];
    vector[D] slopes = b[2:];
    b_scaled * b ~ normal(b_mean, b_sd);
    if (family == 1 && S == 1) {
      y ~ normal_id_glm(X, a, slopes, exp(s[1]));
    } else if (family == 1) {
      y ~ normal_id_glm(X, a, slopes, exp(s[1] + Z * s[2:]));
    } else if (family == 2) {
      nu ~ gamma(2, 0.1);
      y ~ student_t(nu[1], a + X * slopes, exp(s[1]));
    } else if (family == 3) {
      vector[N] eta = a + X * slopes;
      real alpha = exp(s[1]);
      target += N * (alpha * s[1] - lgamma(alpha)) + alpha * (sum_log_y - sum(eta) - dot_product(y, exp(-eta)));
    } else if (family == 4) {
      count ~ bernoulli_logit_glm(X, a, slopes);
    } else if (family == 5) {
      count ~ binomial_logit_glm(trials, X, a, slopes);
    } else if (family == 6) {
      count ~ poisson_log_glm(X, a, slopes);
    } else {
      count ~ neg_binomial_2_log_glm(X, a, slopes, exp(s[1]));
    }
  }
}
